// A Monitor's life.
#include <thread>

#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Monitor, OnlyOneLivesAtATimeAndTheRefusalHarmsNothing) {
  Monitor first{Options{}};
  EXPECT_THAT([] { const Monitor second{Options{}}; },
              ThrowsMessage<std::logic_error>(HasSubstr("already exists")));
  RINGTAP_VALUE("v", 1);
  first.flush();
  EXPECT_EQ(first.counts().delivered, 1);
}

TEST(Monitor, EmitsWithNoneAreIgnoredAndEachRunStartsAfresh) {
  const Series series{"made_before_any_monitor"};
  for (int run = 0; run != 3; ++run) {
    series.record(100);
    prepare_thread();
    Monitor monitor{Options{.disabled_categories = {"training"}}};
    series.record(run);
    RINGTAP_EMIT(training::Start{});
    const Snapshot snapshot = monitor.snapshot();
    EXPECT_EQ(snapshot.events.emitted, 1);
    EXPECT_EQ(snapshot.series.at(0).total.max, run);
  }
}

TEST(Monitor, NoWakeUpIsLostInManyCycles) {
  for (int cycle = 0; cycle != (test::is_sanitized ? 1000 : 10'000); ++cycle) {
    Monitor monitor{Options{.ring_bytes = 4096, .max_threads = 2}};
    RINGTAP_VALUE("v", cycle);
    ASSERT_EQ(monitor.flush(1min), Status::ok);
    ASSERT_EQ(monitor.counts().delivered, 1);
  }
}

TEST(Monitor, ItsEndDeliversAllAndSubscriptionsMayOutliveIt) {
  int seen = 0;
  Subscription subscription;
  {
    Monitor monitor{Options{}};
    subscription = monitor.attach({"user"}, [&](const Event&) { ++seen; });
    for (int i = 0; i != 100; ++i) RINGTAP_SAMPLE("v", i);
  }
  EXPECT_EQ(seen, 100);
}

TEST(Monitor, FlushGivesUpAtItsDeadline) {
  Monitor monitor{Options{}};
  {
    const test::StalledConsumer stalled{monitor};
    EXPECT_EQ(monitor.flush(1ms), Status::timed_out);
  }
  EXPECT_EQ(monitor.flush(std::chrono::nanoseconds::max()), Status::ok);
}

TEST(Monitor, FlushCoversWhatCallbacksEmit) {
  Monitor monitor{Options{}};
  const auto alert = monitor.on_anomaly([](const Anomaly&) { RINGTAP_VALUE("alarms", 1); });
  RINGTAP_VALUE("v", std::numeric_limits<double>::infinity());
  monitor.flush();
  EXPECT_EQ(monitor.counts().delivered, 2);
}

TEST(Monitor, AHandlerMayEndItAndIsNotCalledAgain) {
  auto monitor = std::make_unique<Monitor>(Options{});
  std::atomic<int> calls{0};
  std::atomic<bool> may_end{false};
  auto alive = std::make_shared<int>();
  const std::weak_ptr<int> handler_lives = alive;
  monitor
      ->attach({"user"},
               [&, alive = std::move(alive)](const Event&) {
                 test::wait_until([&] { return may_end.load(); });
                 monitor.reset();
                 ++calls;
               })
      .release();
  for (int i = 0; i != 100; ++i) RINGTAP_VALUE("v", i);
  may_end = true;
  test::wait_until([&] { return handler_lives.expired(); });
  EXPECT_EQ(calls, 1);
}

TEST(Monitor, WhatAHandlerCapturedMayUseItAsItDies) {
  Status status = Status::ok;
  {
    Monitor monitor{Options{}};
    const std::shared_ptr<void> guard{nullptr, [&](void*) { status = monitor.detach("absent"); }};
    monitor.attach({"*"}, [guard](const Event&) {}).release();
  }
  EXPECT_EQ(status, Status::not_found);
}

TEST(Monitor, SnapshotsCanBeTakenFromAnyThreadWhileEventsFlow) {
  Monitor monitor{Options{.overflow = Overflow::block}};
  std::vector<std::jthread> threads;
  while (threads.size() != 4) {
    threads.emplace_back([&] {
      for (std::uint64_t mine = 1; mine != 50; ++mine) {
        RINGTAP_VALUE("v", 1);
        ASSERT_GE(monitor.snapshot().series.at(0).total.count, mine);
      }
    });
  }
}

TEST(Monitor, PinsItsConsumerAndNoOtherThread) {
  const auto own_cpus = [] {
    cpu_set_t cpus{};
    sched_getaffinity(0, sizeof cpus, &cpus);
    return CPU_COUNT(&cpus);
  };
  const int before = own_cpus();
  const int cpu = sched_getcpu();
  Monitor monitor{Options{.consumer_cpu = cpu}};
  std::pair<int, int> seen;
  const auto handler = monitor.attach({"*"}, [&](const Event&) { seen = {own_cpus(), sched_getcpu()}; });
  RINGTAP_VALUE("x", 1);
  monitor.flush();
  EXPECT_EQ(seen, std::pair(1, cpu));
  EXPECT_EQ(own_cpus(), before);
  EXPECT_THROW(Analyzer{Options{.consumer_cpu = 100'000}}, std::invalid_argument);
}

TEST(Monitor, SaysWhichClockItUses) {
  const Monitor monitor{Options{}};
  const bool is_forced = std::getenv("RINGTAP_CLOCK") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  EXPECT_THAT(std::string{monitor.clock()},
              testing::MatchesRegex(is_forced ? "clock_gettime" : "tsc|cntvct|clock_gettime"));
}

}  // namespace
}  // namespace ringtap
