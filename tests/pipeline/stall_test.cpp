// When silence is a stall, and when it is not.
#include "job/analysis.hpp"
#include "support/recordings.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

class Stall : public testing::Test {
 protected:
  void train(int steps, std::chrono::seconds gap = 1s) {
    for (int i = 0; i != steps; ++i) {
      replay_.emit(training::Step{.step = ++step_, .loss = 2}, now_.count(), "exp");
      wait(gap);
    }
  }

  void wait(std::chrono::seconds length, bool emits = false) {
    for (const auto end = now_ + length; now_ != end;) {
      if (emits) replay_.value("temperature", 60);
      replay_.tick((now_ += 1s).count(), false);
    }
  }

  std::vector<Anomaly> stalls() {
    std::vector<Anomaly> found = replay_.snapshot().anomalies;
    std::erase_if(found, [](const Anomaly& anomaly) { return anomaly.kind != AnomalyKind::stall; });
    return found;
  }

  test::Replay replay_;
  std::chrono::nanoseconds now_ = 1'000'000s;
  int step_ = 0;
};

TEST_F(Stall, AHangIsOneAnomalyThatNamesTheLastStep) {
  train(50);
  wait(110s);
  EXPECT_THAT(stalls(), IsEmpty());
  wait(1h);
  ASSERT_THAT(stalls(), ElementsAre(Field(&Anomaly::step, 50)));
  EXPECT_EQ(stalls()[0].labels, (Labels{{"experiment", "exp"}}));
  EXPECT_THAT(stalls()[0].message, testing::HasSubstr("since step 50"));
  train(50);
  wait(30min);
  EXPECT_THAT(stalls(), ElementsAre(Field(&Anomaly::step, 50), Field(&Anomaly::step, 100)));
}

TEST_F(Stall, SlowStepsAndUsualPausesAreNone) {
  train(20, 10min);
  wait(30min);
  train(1);
  EXPECT_THAT(stalls(), IsEmpty());
}

TEST_F(Stall, OtherEventsBuyTimeButHideNoHang) {
  train(50);
  wait(9min, true);
  EXPECT_THAT(stalls(), IsEmpty());
  wait(2min, true);
  EXPECT_EQ(stalls().size(), 1);
}

TEST_F(Stall, NoneInAProgramThatIsIdleHasStoppedOrIsNotListenedTo) {
  wait(1min, true);
  wait(20min);
  train(50);
  replay_.emit(training::Stop{}, now_.count(), "exp");
  replay_.emit(training::Checkpoint{.step = step_}, now_.count(), "exp");
  wait(20min);
  train(50);
  replay_.pipeline().set_disabled_categories({"training"});
  wait(20min);
  replay_.pipeline().set_disabled_categories({});
  train(50);
  replay_.pipeline().detach_builtins({});
  wait(20min);
  EXPECT_THAT(stalls(), IsEmpty());
}

TEST(LiveStall, ReachesTheCallbackAndReplaysAsItWas) {
  const test::Scratch scratch;
  Options options = scratch.options();
  options.stall_floor = 30ms;
  Monitor monitor{options};
  std::promise<Anomaly> told;
  auto alert = monitor.on_anomaly([&](const Anomaly& anomaly) {
    if (anomaly.step == 19) told.set_value(anomaly);
  });
  for (int step = 0; step != 20; ++step) RINGTAP_EMIT(training::Step{.step = step});
  const Anomaly live = told.get_future().get();
  monitor.stop();
  EXPECT_EQ(live.kind, AnomalyKind::stall);
  const Anomaly replayed =
      job::analyze_recording(recording::open_run(scratch.directory(), scratch.shm())).anomalies.back();
  EXPECT_EQ(std::tie(replayed.time, replayed.value, replayed.message),
            std::tie(live.time, live.value, live.message));
}

}  // namespace
}  // namespace ringtap
