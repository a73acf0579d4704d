// Limits under a live Monitor: who hears that an incident is over, and the warning for one that matches
// nothing.
#include "analysis/rules.hpp"
#include "core/diagnostics.hpp"
#include "monitor/limit_check.hpp"
#include "support/recordings.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Listener : Sink {
  using Sink::Sink;
  void on_anomaly(const Anomaly& anomaly) override { heard.push_back("began " + anomaly.series); }
  void on_recovery(const Anomaly& anomaly) override { heard.push_back("ended " + anomaly.series); }
  std::vector<std::string> heard;
};

// One burst passes the limit, and the silence after it ends the incident, some three seconds later.
TEST(Recoveries, ReachOnlyThoseWhoHeardTheAnomalyAndTheRecordingAgrees) {
  const test::Scratch scratch;
  Options options = scratch.options();
  options.limits = {analysis::parse_limit("burst:rate>0 over 1s")};
  Monitor monitor{options};
  std::vector<std::string> calls;
  std::promise<Anomaly> ended;
  const auto all = std::make_shared<Listener>(SinkOptions{.name = "all"});
  const auto grave =
      std::make_shared<Listener>(SinkOptions{.name = "grave", .anomalies = Severity::critical});
  const auto late = std::make_shared<Listener>(SinkOptions{.name = "late"});
  testing::internal::CaptureStderr();
  monitor.attach_logger(LogLevel::info, {"ringtap"}).release();
  monitor.attach_sink(all).release();
  monitor.attach_sink(grave).release();
  const auto alert = monitor.on_anomaly([&](const Anomaly& anomaly) {
    calls.push_back("began " + anomaly.series);
    monitor.attach_sink(late).release();
  });
  const auto relief = monitor.on_recovery([&](const Anomaly& anomaly) {
    calls.push_back("ended " + anomaly.series);
    ended.set_value(anomaly);
  });
  RINGTAP_VALUE("burst", 1);
  const Anomaly end = ended.get_future().get();
  ASSERT_EQ(monitor.stop(1min), Status::ok);

  EXPECT_THAT(calls, ElementsAre("began burst", "ended burst"));
  EXPECT_EQ(all->heard, calls);
  EXPECT_THAT(grave->heard, IsEmpty());
  EXPECT_EQ(std::ranges::count(late->heard, "ended burst"), std::ranges::count(late->heard, "began burst"));
  EXPECT_THAT(
      testing::internal::GetCapturedStderr(),
      testing::ContainsRegex("high limit: The rate of burst is over.*resolved: burst is within its limit"));
  const std::vector<Anomaly> replayed = analyze(scratch.directory()).anomalies;
  ASSERT_EQ(replayed.size(), 1);
  EXPECT_EQ(std::tie(replayed[0].time, replayed[0].ended), std::tie(end.time, end.ended));
}

TEST(UnmatchedLimits, AreToldAtTheMonitorsEnd) {
  testing::internal::CaptureStderr();
  {
    const Monitor monitor{{.limits = {{.series = "qeue", .above = 5}, {.series = "queue", .above = 5}}}};
    RINGTAP_VALUE("queue", 1);
  }
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_THAT(printed, HasSubstr("the limit for \"qeue\" matches no series; did you mean \"queue\"?"));
  EXPECT_EQ(std::ranges::count(printed, '\n'), 1);
}

TEST(UnmatchedLimits, AreToldOnceASlipFirstAndAWorkerTellsOnlySlips) {
  const std::vector<Limit> limits{
      {.series = "los", .above = 5}, {.series = "accuracy", .below = 1}, {.series = "eval", .below = 0}};
  test::Replay replay;
  const auto printed_at = [&](monitor::LimitCheck& check, std::optional<std::int64_t> seconds) {
    testing::internal::CaptureStderr();
    seconds ? check.tick(*seconds * test::second, replay.pipeline()) : check.end(replay.pipeline());
    core::wait_for_warnings(std::chrono::steady_clock::now() + 1min);
    const std::string printed = testing::internal::GetCapturedStderr();
    return printed.empty() ? "" : printed.substr(printed.find("warning: ") + 9);
  };
  replay.value("loss", 1);
  monitor::LimitCheck check{limits, false};
  for (const int seconds : {0, 59}) EXPECT_EQ(printed_at(check, seconds), "");
  EXPECT_EQ(printed_at(check, 60),
            "after 1 min, the limit for \"los\" matches no series; did you mean \"loss\"?\n");
  replay.value("eval", 1);
  EXPECT_EQ(printed_at(check, 600), "after 10 min, the limit for \"accuracy\" matches no series\n");
  EXPECT_EQ(printed_at(check, std::nullopt), "");

  monitor::LimitCheck worker{limits, true};
  EXPECT_THAT(printed_at(worker, std::nullopt),
              testing::AllOf(HasSubstr("\"los\""), Not(HasSubstr("accuracy"))));
}

}  // namespace
}  // namespace ringtap
