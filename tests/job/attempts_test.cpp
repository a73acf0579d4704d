// A job that resumes in its directory: live, and again in its recording.
#include <csignal>

#include "support/recordings.hpp"

namespace ringtap {
namespace {

void run_steps(std::size_t first, std::size_t end, double factor = 1) {
  const std::vector<double> curve = test::loss_curve(end, first);
  for (std::size_t step = first; step != end; ++step)
    RINGTAP_EMIT(training::Step{.step = step, .loss = curve[step] * factor});
}

class Resuming : public testing::Test {
 protected:
  Options options() const {
    Options options = scratch_.options();
    options.rules = {{"*step_time", Preset::none}};
    return options;
  }

  // Returns the messages that it raised live.
  std::vector<std::string> attempt(std::size_t first, std::size_t end, double factor = 1) {
    Monitor monitor{options()};
    run_steps(first, end, factor);
    std::vector<std::string> messages;
    // A snapshot waits for the earlier attempts, but only for a second.
    if (factor > 1) test::wait_until([&] { return first == 0 || !monitor.snapshot().anomalies.empty(); });
    for (const Anomaly& anomaly : monitor.snapshot().anomalies) {
      messages.push_back(anomaly.message);
      live_.push_back(anomaly.step);
    }
    return messages;
  }

  void TearDown() override {
    std::vector<std::optional<std::int64_t>> replayed;
    for (const Anomaly& anomaly : analyze(scratch_.directory()).anomalies) {
      if (anomaly.kind != AnomalyKind::failure) replayed.push_back(anomaly.step);
    }
    EXPECT_EQ(replayed, live_);
  }

 private:
  test::Scratch scratch_;
  std::vector<std::optional<std::int64_t>> live_;
};

TEST_F(Resuming, FromTheWrongCheckpointIsToldAtItsFirstStepEachTime) {
  EXPECT_THAT(attempt(0, 1500), testing::IsEmpty());
  const auto is_told = testing::ElementsAre(
      testing::MatchesRegex("training.step.loss resumed at 6.* at step 1500, where it was about 2.*"));
  EXPECT_THAT(attempt(1500, 1501, 3), is_told);
  EXPECT_THAT(attempt(1500, 1600, 3), is_told);
  EXPECT_THAT(attempt(1500, 1600, 3), is_told);
  EXPECT_THAT(attempt(1500, 1600), testing::IsEmpty());
}

TEST_F(Resuming, WellOrFromAnEarlierCheckpointOrAfreshIsQuiet) {
  attempt(0, 1500);
  EXPECT_THAT(attempt(1500, 2000), testing::IsEmpty());
  EXPECT_THAT(attempt(200, 300), testing::IsEmpty());
  EXPECT_THAT(attempt(0, 300, 3), testing::IsEmpty());
}

TEST_F(Resuming, KnowsWhatAKilledProcessHadNotYetWritten) {
  test::Child child{[&] {
    const Monitor monitor{options()};
    run_steps(0, 1500);
    raise(SIGKILL);
  }};
  child.wait();
  EXPECT_THAT(attempt(1500, 1510, 1.3), testing::SizeIs(1));
}

TEST_F(Resuming, GoesByItsOwnRankAlone) {
  const auto as_rank = [&](const char* rank, std::size_t first, std::size_t end, double factor) {
    const test::Environment launcher{{{"RANK", rank}, {"WORLD_SIZE", "2"}, {"LOCAL_RANK", rank}}};
    const Monitor monitor{options()};
    run_steps(first, end, factor);
  };
  as_rank("0", 0, 1500, 3);
  as_rank("1", 0, 1500, 1);
  as_rank("0", 1500, 1510, 3);
}

}  // namespace
}  // namespace ringtap
