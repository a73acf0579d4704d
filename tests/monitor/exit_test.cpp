// What only a whole process can show: exit(), and a standard error that nobody reads.

#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "support/recordings.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): exit() is the subject
namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::ExitedWithCode;

TEST(Exit, DeliversToTheLogWhatStaticDestructorsEmit) {
  const auto program = [] {
    static const Monitor monitor{Options{.log_level = LogLevel::info}};
    static const struct Farewell {
      ~Farewell() { RINGTAP_VALUE("farewell", 2); }
    } farewell;
    RINGTAP_VALUE("greeting", 1);
    std::exit(0);
  };
  EXPECT_EXIT(program(), ExitedWithCode(0), "greeting = 1.*farewell = 2");
}

TEST(Exit, AUsersSinkTakesAllAndClosesBeforeStaticsDie) {
  const auto program = [] {
    static Monitor monitor;
    static struct Captured {
      int events = 0;
      bool is_closed = false;
      ~Captured() { _exit(is_closed ? events : 0); }
    } captured;
    struct Counter : Sink {
      Counter() : Sink{{.name = "counter", .events = {"user"}}} {}
      void on_event(const Event&) override { ++captured.events; }
      void close() override { captured.is_closed = true; }
    };
    monitor.attach_sink(std::make_shared<Counter>()).release();
    for (int i = 0; i != 42; ++i) RINGTAP_VALUE("v", i);
    std::exit(0);
  };
  EXPECT_EXIT(program(), ExitedWithCode(42), "");
}

void exit_with_a_dying_capture(bool on_another_thread) {
  Monitor monitor{Options{.log_level = LogLevel::info}};
  static struct Captured {
    std::atomic<bool> is_dead{false};
    ~Captured() {
      is_dead = true;
      RINGTAP_VALUE("last", 1);
    }
  } captured;
  const auto handler = monitor.attach({"user"}, [](const Event&) {
    if (captured.is_dead) _exit(1);
  });
  if (on_another_thread) std::thread{[] { std::exit(0); }}.join();
  std::exit(0);
}

TEST(Exit, RunsNoUsersHandlerOnceStaticsBeginToDie) {
  EXPECT_EXIT(exit_with_a_dying_capture(false), ExitedWithCode(0), "last = 1");
  EXPECT_EXIT(exit_with_a_dying_capture(true), ExitedWithCode(0), "last = 1");
}

TEST(Exit, FromACallbackKeepsItsStatusAndTheLog) {
  const auto program = [] {
    Monitor monitor{Options{.log_level = LogLevel::info}};
    monitor.on_anomaly([](const Anomaly&) { std::exit(3); }).release();
    RINGTAP_VALUE("loss", std::numeric_limits<double>::quiet_NaN());
    monitor.flush(1min);
  };
  EXPECT_EXIT(program(), ExitedWithCode(3), "loss = NaN.*critical nonfinite");
}

TEST(Exit, WithALiveMonitorRecordsEverythingAlsoFromAHandler) {
  constexpr std::int64_t events = 5000;
  for (const bool is_static : {false, true}) {
    for (const bool from_handler : {false, true}) {
      const test::Scratch scratch;
      test::Child child{[&] {
        static std::optional<Monitor> lasting;
        std::optional<Monitor> local;
        Monitor& monitor = (is_static ? lasting : local).emplace(scratch.options());
        std::atomic<bool> has_emitted{false};
        const auto leave = [&](const Event&) {
          test::wait_until([&] { return has_emitted.load(); });
          std::exit(3);
        };
        if (from_handler) monitor.attach({"test"}, leave).release();
        test::emit_numbered(0, 0, events);
        has_emitted = true;
        if (from_handler) pause();
        std::exit(3);
      }};
      ASSERT_EQ(child.wait(), 3);
      const test::ReadStream stream = scratch.read().at(0);
      EXPECT_EQ(stream.sources.at(0), (test::Runs{{0, events}})) << is_static << from_handler;
      EXPECT_EQ(stream.account.ending, recording::Ending::closed);
    }
  }
}

TEST(Exit, AStalledStandardErrorDelaysNeitherDetectionNorProducers) {
  const auto program = [] {
    std::array<int, 2> unread{};
    if (pipe(unread.data()) != 0 || dup2(unread[1], STDERR_FILENO) < 0) _exit(2);
    Monitor monitor{Options{.overflow = Overflow::block, .log_level = LogLevel::info}};
    for (int i = 0; i != 100'000; ++i) RINGTAP_VALUE("v", 1);
    const auto warns = monitor.attach({"user"}, [](const Event&) { throw std::runtime_error{"a warning"}; });
    RINGTAP_VALUE("v", 2);
    const Snapshot snapshot = monitor.snapshot();
    const bool went_on = snapshot.events.delivered == 100'001 && snapshot.anomalies.size() == 1;
    _exit(went_on && monitor.flush(1ms) == Status::timed_out ? 0 : 1);
  };
  EXPECT_EXIT(program(), ExitedWithCode(0), "");
}

}  // namespace
}  // namespace ringtap
// NOLINTEND(concurrency-mt-unsafe)
