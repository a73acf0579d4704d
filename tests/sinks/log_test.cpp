// The event log's lines and levels.
#include "sinks/log/log.hpp"

#include <sstream>

#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

struct Worded {
  Flag async{};
  Real grad_norm{};

  static constexpr auto schema() {
    return describe("test.worded", field::attribute<&Worded::async>("async"),
                    field::attribute<&Worded::grad_norm>("grad_norm"))
        .logged(LogLevel::info, "[ok] {not a field}[ ({async})][, grad_norm {grad_norm}]");
  }
};

struct Unworded {
  Label model{};
  Duration wait{};
  Flag hit{};
  Int absent{};

  static constexpr auto schema() {
    return describe("test.unworded", field::label<&Unworded::model>("model"),
                    field::measurement<&Unworded::wait>("wait"), field::attribute<&Unworded::hit>("hit"),
                    field::attribute<&Unworded::absent>("absent"));
  }
};

template <class Emit>
std::vector<std::string> log_of(LogLevel level, Emit emit, const Options& options = {}) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  Monitor monitor{options};
  RINGTAP_VALUE("before_the_logger", 1);
  const auto logger = monitor.attach_logger(level);
  EXPECT_EQ(monitor.attach_logger().status(), Status::already_exists);
  emit();
  monitor.flush();
  std::istringstream text{testing::internal::GetCapturedStderr()};
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line.substr(line.find("ringtap ") + 8));
  return lines;
}

TEST(Log, HasOneReadableLineForEachEvent) {
  const auto lines = log_of(LogLevel::debug, [] {
    RINGTAP_EMIT(training::Start{});
    RINGTAP_EMIT(training::Step{.step = 7, .loss = 2.34567, .learning_rate = 3e-5});
    RINGTAP_EMIT(training::Stop{.epoch = 2, .duration = 90s});
    RINGTAP_EMIT(Worded{.async = true});
    RINGTAP_EMIT(Worded{.async = false, .grad_norm = 0.5});
    RINGTAP_EMIT(Unworded{Label{"gpt"}, 1250us, false});
    const ExperimentScope scope{"b"};
    Series{"depth", {{"gpu", "0"}}}.record(3);
    RINGTAP_EMIT(training::Exception{"line one\nline {two} \x1b[31m"});
  });
  EXPECT_THAT(
      lines,
      ElementsAre("debug: training started", "info: step 7, loss 2.3457, learning_rate 3.000e-05",
                  "debug: training finished at epoch 2 after 1.5 min", "info: [ok] {not a field} (async)",
                  "info: [ok] {not a field}, grad_norm 0.5000",
                  R"(info: test.unworded model="gpt" wait=1.25 ms hit=false)",
                  R"(info: [b] depth{gpu="0"} = 3.0000)",
                  R"(error: [b] training failed: line one\x0aline {two} \x1b[31m)",
                  R"(warning: critical failure: the run "b" failed: line one\x0aline {two} \x1b[31m)"));
}

TEST(Log, LeavesOutWhatIsBelowItsLevel) {
  const auto lines = log_of(LogLevel::warning, [] {
    RINGTAP_EMIT(training::Step{.step = 7, .loss = std::numeric_limits<double>::infinity()});
  });
  EXPECT_THAT(lines,
              ElementsAre(HasSubstr("warning: critical nonfinite: training.step.loss is inf at step 7")));
}

TEST(Log, LimitsTheRateOfAnomaliesAndSaysSo) {
  const core::Catalogue catalogue;
  const auto log = sinks::make_log(LogLevel::info, {"*"});
  auto anomaly = core::EncodedEvent::of(core::anomaly_event, self::AnomalyRaised{.message = "odd"});
  testing::internal::CaptureStderr();
  for (std::uint64_t i = 1; i <= 101; ++i) {
    anomaly.front().time = i * 10'000'000;
    log->on_event(core::EventAccess::view(anomaly.front(), catalogue));
  }
  const std::string text = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 10 + 1 + 1);
  EXPECT_THAT(text, HasSubstr("90 more anomalies were not logged"));
  EXPECT_THAT(text, EndsWith("odd\n"));
}

TEST(Log, GivesEvidenceAsTextAndTheEndOnlyOfWhatItHasLogged) {
  const core::Catalogue catalogue;
  const auto log = sinks::make_log(LogLevel::info, {"*"});
  const auto give = [&](core::EventId id, const auto& event) {
    auto encoded = core::EncodedEvent::of(id, event);
    log->on_event(core::EventAccess::view(encoded.front(), catalogue));
  };
  testing::internal::CaptureStderr();
  give(core::anomaly_event,
       self::AnomalyRaised{"a", "shift", "high", {}, {}, "a is slow.", "tenant\n\x1b[31m"});
  for (const char* series : {"b", "a", "a"})
    give(core::recovery_event, self::Recovered{series, "shift", "high", 1s, std::string_view{series}});
  const std::string text = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 2);
  EXPECT_THAT(text, HasSubstr("high shift: a is slow. Evidence: tenant\\x0a\\x1b[31m\n"));
  EXPECT_THAT(text, EndsWith("resolved: a\n"));
}

TEST(Log, AFloodOfMildAnomaliesHidesNoCriticalOne) {
  const auto flood = [] {
    for (int queue = 0; queue != 300; ++queue) Series{"queue" + std::to_string(queue)}.record(9);
    RINGTAP_VALUE("loss", std::numeric_limits<double>::quiet_NaN());
  };
  const auto lines = log_of(LogLevel::warning, flood, {.limits = {{.series = "queue*", .above = 5}}});
  EXPECT_LT(lines.size(), 100);
  EXPECT_THAT(lines, testing::Contains(HasSubstr("loss is NaN")));
}

TEST(Log, NorDoEventsThatFillASinksQueue) {
  struct Stuck : Sink {
    Stuck() : Sink{{.name = "stuck", .events = {"*"}, .anomalies = {}}} {}
    void open(const Properties& /*process*/) override { release.get_future().wait(); }
    void on_event(const Event& event) override { anomalies += event.name() == "ringtap.anomaly" ? 1 : 0; }
    std::promise<void> release;
    int anomalies = 0;
  };
  Monitor monitor{Options{.overflow = Overflow::block}};
  const auto sink = std::make_shared<Stuck>();
  const auto attached = monitor.attach_sink(sink);
  for (int event = 0; event != 70'000; ++event) RINGTAP_VALUE("lr", 1);
  RINGTAP_VALUE("loss", std::numeric_limits<double>::quiet_NaN());
  EXPECT_EQ(monitor.snapshot().anomalies.size(), 1);
  sink->release.set_value();
  monitor.flush(1min);
  EXPECT_EQ(sink->anomalies, 1);
  EXPECT_GT(sink->lost(), 0);
}

}  // namespace
}  // namespace ringtap
