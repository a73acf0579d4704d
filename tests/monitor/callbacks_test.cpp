// Anomaly callbacks on their own thread, and the anomalies that nobody has asked for.
#include <unistd.h>

#include <latch>
#include <thread>

#include "support/recordings.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

void raise_nan(const std::string& series) { Series{series}.record(std::numeric_limits<double>::quiet_NaN()); }

Options with_mild_limit() {
  return {.limits = {{.series = "queue*", .above = 5, .severity = Severity::low}}};
}

TEST(Callbacks, OneThatBlocksStopsNoDrainAndOnceItIsBehindTheWorstComesFirst) {
  Monitor monitor{with_mild_limit()};
  std::latch release{1};
  std::vector<Severity> heard;
  const auto alert = monitor.on_anomaly([&](const Anomaly& anomaly) {
    release.wait();
    heard.push_back(anomaly.severity);
  });
  for (int queue = 0; queue != 50; ++queue) Series{"queue" + std::to_string(queue)}.record(9);
  EXPECT_EQ(monitor.snapshot().anomalies.size(), 50);
  raise_nan("loss");
  EXPECT_EQ(monitor.snapshot().worst, Severity::critical);
  EXPECT_EQ(monitor.flush(1100ms), Status::timed_out);
  release.count_down();
  ASSERT_EQ(monitor.flush(1min), Status::ok);
  ASSERT_EQ(heard.size(), 51);
  EXPECT_EQ(heard[1], Severity::critical);
}

TEST(Callbacks, DetachingWaitsForACallAlsoOfOneThatHasDetachedItself) {
  Monitor monitor;
  std::latch detached{1};
  std::atomic<bool> has_returned{false};
  Subscription alert = monitor.on_anomaly([&](const Anomaly&) {
    EXPECT_EQ(monitor.flush(), Status::in_handler);
    EXPECT_EQ(monitor.detach(alert.id()), Status::ok);
    detached.count_down();
    std::this_thread::sleep_for(20ms);
    has_returned = true;
  });
  raise_nan("first");
  raise_nan("second");
  detached.wait();
  alert.detach();
  EXPECT_TRUE(has_returned);
}

TEST(Callbacks, OneMayEndTheProgramAndTheRecordingIsWhole) {
  const test::Scratch scratch;
  test::Child child{[&] {
    Monitor monitor{scratch.options()};
    const auto alert =
        monitor.on_anomaly([](const Anomaly&) { std::exit(7); });  // NOLINT(concurrency-mt-unsafe)
    raise_nan("loss");
    pause();
  }};
  EXPECT_EQ(child.wait(), 7);
  EXPECT_EQ(scratch.read().at(0).account.ending, recording::Ending::closed);
}

std::string printed_with(const Options& options, const std::function<Subscription(Monitor&)>& listen) {
  testing::internal::CaptureStderr();
  {
    Monitor monitor{options};
    listen(monitor).release();
    Series{"queue"}.record(9);
    raise_nan("loss");
  }
  return testing::internal::GetCapturedStderr();
}

TEST(Unheard, AGraveAnomalyIsPrintedUnlessSomethingGetsIt) {
  const auto nobody = [](Monitor&) { return Subscription{}; };
  const auto is_printed =
      testing::AllOf(HasSubstr("critical nonfinite: loss is NaN"), Not(HasSubstr("queue")));
  EXPECT_THAT(printed_with(with_mild_limit(), nobody), is_printed);
  EXPECT_THAT(printed_with({}, [](Monitor& monitor) { return monitor.attach_logger(LogLevel::error); }),
              is_printed);
  EXPECT_THAT(
      printed_with({}, [](Monitor& monitor) { return monitor.attach({"user"}, [](const Event&) {}); }),
      is_printed);
  EXPECT_EQ(printed_with({}, [](Monitor& monitor) { return monitor.on_anomaly([](const Anomaly&) {}); }), "");
  EXPECT_EQ(printed_with({}, [](Monitor& monitor) { return monitor.attach({"*"}, [](const Event&) {}); }),
            "");
}

TEST(Unwinding, AnExceptionThatEndsAMonitorIsTheFailureOfItsRun) {
  const test::Scratch scratch;
  const auto train = [&] {
    const Monitor monitor{scratch.options()};
    RINGTAP_EMIT(training::Step{.step = 1});
    throw std::runtime_error{"out of memory"};
  };
  EXPECT_THROW(train(), std::runtime_error);
  const Snapshot report = analyze(scratch.directory());
  EXPECT_EQ(std::pair(report.training.at(0).status, report.anomalies.at(0).kind),
            std::pair(ExperimentStatus::failed, AnomalyKind::failure));
}

}  // namespace
}  // namespace ringtap
