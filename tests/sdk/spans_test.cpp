// Spans, through a live Monitor.
#include <set>
#include <thread>

#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class Spans : public testing::Test {
 protected:
  std::vector<std::string> names() {
    monitor_.flush();
    return std::exchange(names_, {});
  }

  Monitor monitor_{Options{.overflow = Overflow::block}};
  const Label model_{"m"};
  std::vector<std::string> names_;
  Subscription all_ = monitor_.attach({"*"}, [this](const Event& event) {
    if (event.schema().category() != "ringtap") names_.emplace_back(event.name());
  });
  Capture capture_{monitor_, {"*"}};
};

TEST_F(Spans, EndOnceWithAStopAFailureOrACancellation) {
  { const inference::Span span{{model_}}; }
  EXPECT_THAT(names(), ElementsAre("inference.start", "inference.stop"));
  {
    inference::Span span{{model_}};
    span.fail("out of memory");
    span.first_token();
    span.stop();
  }
  EXPECT_THAT(names(), ElementsAre("inference.start", "inference.exception"));
  EXPECT_EQ(capture_.all<inference::Exception>().at(0).reason.value(), "out of memory");
  inference::Span{{model_}}.cancel();
  EXPECT_TRUE(capture_.all<inference::Stop>().at(1).cancelled.value());
}

TEST_F(Spans, FailOnUnwindingButNotInsideADestructorThatItRuns) {
  struct Cleanup {
    ~Cleanup() { const harness::Span span{{}}; }
  };
  const auto work = [] {
    const custom_loss::Span loss{{}};
    const regularizer::Span penalty{{}};
    const tinkex::SampleSpan call{{.step = 3}};
    const Cleanup cleanup;
    throw std::runtime_error{"no"};
  };
  EXPECT_THROW(work(), std::runtime_error);
  EXPECT_THAT(names(), ElementsAre("custom_loss.start", "regularizer.compute.start", "tinkex.sample_start",
                                   "harness.stage_start", "harness.stage_stop", "tinkex.sample_stop",
                                   "regularizer.compute.exception", "custom_loss.exception"));
  EXPECT_TRUE(capture_.all<tinkex::SampleStop>().at(0).failed.value());
}

TEST_F(Spans, OneThatEndsOnAnotherThreadKeepsItsIdExperimentAndTimes) {
  const auto before = std::chrono::steady_clock::now();
  inference::Span span;
  {
    const ExperimentScope scope{"began here"};
    span = inference::Span{{model_}};
  }
  std::thread{[moved = std::move(span)]() mutable {
    const ExperimentScope scope{"ended there"};
    std::this_thread::sleep_for(2ms);
    moved.first_token();
    std::this_thread::sleep_for(3ms);
    moved.first_token();
    moved->tokens = 7;
    moved.stop();
    RINGTAP_VALUE("after", 1);
  }}.join();
  const std::chrono::nanoseconds outside = std::chrono::steady_clock::now() - before;

  EXPECT_THAT(names(),
              ElementsAre("inference.start", "inference.first_token", "inference.stop", "user.value"));
  const inference::Stop stop = capture_.all<inference::Stop>().at(0);
  EXPECT_EQ(stop.span.value(), capture_.all<inference::Start>().at(0).span.value());
  EXPECT_NEAR(static_cast<double>(stop.time_to_first_token.value()),
              static_cast<double>(capture_.all<inference::FirstToken>().at(0).elapsed.value()), 2e4);
  EXPECT_GT(stop.time_to_first_token.value(), 1'900'000);
  EXPECT_GT(stop.duration.value() - stop.time_to_first_token.value(), 2'900'000);
  EXPECT_LT(stop.duration.value(), outside.count() * 11 / 10);
  const Snapshot snapshot = monitor_.snapshot();
  ASSERT_EQ(snapshot.inference.size(), 1);
  EXPECT_EQ(std::tie(snapshot.inference[0].experiment, snapshot.inference[0].tokens),
            std::tuple("began here", 7));
  EXPECT_NE(snapshot.find("after", {{"experiment", "ended there"}}), nullptr);
}

TEST_F(Spans, ATimeToFirstTokenThatTheUserSetsStands) {
  inference::Span span{{model_}};
  span.first_token();
  span->time_to_first_token = 1s;
  span.stop();
  EXPECT_EQ(capture_.all<inference::Stop>().at(0).time_to_first_token.value(), 1'000'000'000);
}

TEST_F(Spans, AssigningEndsTheOldOneAndOneThatBeganWhileOffEmitsNothing) {
  harness::Span stage{{Label{"first"}}};
  monitor_.set_enabled("inference", false);
  inference::Span silent{{model_}};
  monitor_.set_enabled("inference", true);
  silent.stop();
  stage = harness::Span{};
  EXPECT_THAT(names(), ElementsAre("harness.stage_start", "harness.stage_stop"));
}

TEST_F(Spans, IdsAreUniqueAcrossThreadsAndBlocks) {
  std::array<std::vector<std::int64_t>, 2> ids;
  for (std::vector<std::int64_t>& own : ids)
    std::thread{[&] { std::generate_n(std::back_inserter(own), 70'000, detail::next_span_id); }}.join();
  std::set<std::int64_t> all{0};
  for (const auto& own : ids) all.insert(own.begin(), own.end());
  EXPECT_EQ(all.size(), 1 + 2 * 70'000);
}

TEST_F(Spans, ARegularizersContributionIsFilledInAndLoggedWithWhatApplies) {
  testing::internal::CaptureStderr();
  const auto logger = monitor_.attach_logger();
  regularizer::Span {
    { .name = Label{"l2"}, .weight = 0.5, .async = true }
    } -> value = 3;
  regularizer::Span {
    { .name = Label{"l1"}, .async = false }
    } -> grad_norm = 2;
  monitor_.flush();
  EXPECT_THAT(
      testing::internal::GetCapturedStderr(),
      testing::MatchesRegex(".*regularizer l2: value 3.0000, contribution 1.5000, in [^\n]*s .async.\n"
                            ".*regularizer l1, grad_norm 2.0000, in [^\n]*s\n"));
}

}  // namespace
}  // namespace ringtap
