// When silence is a stall, and when it is not.
#include <sys/wait.h>

#include <csignal>
#include <thread>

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

  void feed(const core::Record& tick) { replay_.pipeline().feed({&tick, 1}); }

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

TEST_F(Stall, TimeInWhichTheProcessWasStoppedIsNoSilenceAndNoUsualGap) {
  train(50);
  for (int pauses = 0; pauses != 2; ++pauses) {
    feed(core::make_tick(now_.count(), false, 0, 0, {now_.count(), (now_ + 1h).count()}));
    now_ += 1h;
    wait(10s);
  }
  train(5);
  EXPECT_THAT(stalls(), IsEmpty());
  wait(3min);
  EXPECT_EQ(stalls().size(), 1);
}

TEST_F(Stall, OnlyADropThatMayBeItsEndCancelsIt) {
  for (const auto& [work, expected] : {std::pair{core::dropped_work::training_end, 0U},
                                       {0, 1U},
                                       {core::dropped_work::training_progress, 2U}}) {
    train(50);
    feed(core::make_tick(now_.count(), false, static_cast<std::uint64_t>(step_), work));
    wait(1h);
    EXPECT_EQ(stalls().size(), expected);
  }
}

TEST_F(Stall, HeartbeatsCarryALongEvaluationAndTheirEndIsOne) {
  train(50);
  for (int minute = 0; minute != 120; ++minute) {
    replay_.emit(training::Heartbeat{}, now_.count(), "exp");
    wait(1min);
  }
  EXPECT_THAT(stalls(), IsEmpty());
  wait(2min);
  EXPECT_EQ(stalls().size(), 1);
}

TEST(LiveStall, IsRaisedThoughAnotherThreadKeepsDropping) {
  Monitor monitor{Options{.ring_bytes = 4096, .stall_floor = 30ms}};
  std::atomic<bool> is_told{false};
  const auto alert =
      monitor.on_anomaly([&](const Anomaly& anomaly) { is_told = is_told || anomaly.step == 19; });
  for (int step = 0; step != 20; ++step) RINGTAP_EMIT(training::Step{.step = step});
  const std::jthread other{[&] {
    while (!is_told) RINGTAP_VALUE("depth", 1);
  }};
  test::wait_until([&] { return is_told.load(); });
  EXPECT_GT(monitor.counts().dropped, 0);
}

TEST(LiveStall, IsNotRaisedInAProcessThatWasStoppedAndContinued) {
  const test::Scratch scratch;
  Options options = scratch.options();
  options.stall_floor = 1s;
  test::Child child{[&] {
    Monitor monitor{options};
    for (int step = 0; step != 20; ++step) RINGTAP_EMIT(training::Step{.step = step});
    monitor.flush();
    std::raise(SIGSTOP);
    _exit(monitor.snapshot().anomalies.empty() && monitor.stop() == Status::ok ? 0 : 1);
  }};
  waitpid(child.pid(), nullptr, WUNTRACED);
  std::this_thread::sleep_for(1500ms);
  kill(child.pid(), SIGCONT);
  EXPECT_EQ(child.wait(), 0);
  EXPECT_THAT(analyze(scratch.directory()).anomalies, IsEmpty());
}

}  // namespace
}  // namespace ringtap
