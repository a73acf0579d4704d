// Rings under pressure: nothing is lost uncounted, and order holds.
#include <pthread.h>

#include <barrier>
#include <csignal>
#include <latch>
#include <thread>

#include <rapidcheck.h>

#include "core/clock.hpp"
#include "producer/runtime.hpp"
#include "producer/thread_state.hpp"
#include "support/support.hpp"

namespace ringtap {
namespace {

struct Numbered {
  Int thread{};
  Int number{};

  static constexpr auto schema() {
    return describe("test.numbered", field::attribute<&Numbered::thread>("thread"),
                    field::attribute<&Numbered::number>("number"));
  }
};

struct LongNumbered {
  Int thread{};
  Int number{};
  Text padding{};

  static constexpr auto schema() {
    return describe("test.long_numbered", field::attribute<&LongNumbered::thread>("thread"),
                    field::attribute<&LongNumbered::number>("number"),
                    field::attribute<&LongNumbered::padding>("padding"));
  }
};

std::size_t warm_rings() {
  std::size_t count = 0;
  core::Runtime::instance().pool()->for_each_warm([&](core::RingIndex, core::Ring&) { ++count; });
  return count;
}

TEST(Rings, WithManyThreadsAndTinyRingsEveryEventIsDeliveredInOrderOrCounted) {
  EXPECT_TRUE(rc::check([] {
    const auto overflow = *rc::gen::element(Overflow::drop, Overflow::block);
    const auto threads = *rc::gen::inRange<std::size_t>(1, 12);
    const auto each = *rc::gen::inRange<std::int64_t>(1, 1500);
    const auto long_every = *rc::gen::element<std::int64_t>(3, 50, 10'000);
    Monitor monitor{Options{.overflow = overflow, .ring_bytes = *rc::gen::element<std::size_t>(4096, 16384)}};

    std::vector<std::int64_t> last(threads, -1);
    std::vector<Time> last_time(threads);
    std::uint64_t seen = 0;
    bool intact = true;
    const auto handler = monitor.attach({"test"}, [&](const Event& event) {
      const auto thread = static_cast<std::size_t>(std::get<std::int64_t>(event.field("thread")));
      const auto number = std::get<std::int64_t>(event.field("number"));
      if (const auto fields = event.as<LongNumbered>()) {
        intact &= fields->padding.value() == std::string(static_cast<std::size_t>(number % 700), 'p');
      }
      intact &= std::exchange(last.at(thread), number) < number &&
                std::exchange(last_time[thread], event.time()) <= event.time();
      ++seen;
    });

    std::vector<std::jthread> producers;
    for (std::size_t thread = 0; thread != threads; ++thread) {
      producers.emplace_back([=] {
        for (std::int64_t number = 0; number != each; ++number) {
          if (number % long_every == 1) {
            RINGTAP_EMIT(
                LongNumbered{thread, number, std::string(static_cast<std::size_t>(number % 700), 'p')});
          } else {
            RINGTAP_EMIT(Numbered{thread, number});
          }
        }
      });
    }
    producers.clear();
    RC_ASSERT(monitor.flush(std::chrono::minutes{1}) == Status::ok);

    const Counts counts = monitor.counts();
    RC_ASSERT(counts.emitted == threads * static_cast<std::uint64_t>(each));
    RC_ASSERT(counts.emitted == counts.delivered + counts.dropped);
    RC_ASSERT(counts.delivered == seen);
    RC_ASSERT(intact);
    if (overflow == Overflow::block) RC_ASSERT(counts.dropped == 0U);
  }));
}

TEST(Rings, AFullRingDropsExactlyTheNewestAndSaysSoOnce) {
  Monitor monitor{Options{.ring_bytes = 4096}};
  const Capture capture{monitor, {"test.numbered"}};
  prepare_thread();
  testing::internal::CaptureStderr();
  {
    const test::StalledConsumer stalled{monitor};
    for (int number = 0; number != 100; ++number) RINGTAP_EMIT(Numbered{0, number});
    EXPECT_EQ(monitor.counts().dropped, 36);
  }
  const auto kept = capture.all<Numbered>();
  monitor.flush();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("[^\n]*events were dropped[^\n]*\n"));
  ASSERT_EQ(kept.size(), 64);
  EXPECT_EQ(kept.back().number.value(), 63);
}

TEST(Rings, AQuarterFullRingWakesTheConsumerFromALongNap) {
  core::RingPool pool{{64, 1, Overflow::drop}};
  std::jthread sleeper{[&] { pool.doorbell().nap(std::chrono::hours{1}); }};
  pool.doorbell().nudge();
  sleeper.join();

  // No request and no timer can help here: only a producer's nudge ends the hour's nap.
  const boost::intrusive_ptr live{new core::RingPool{{64, 1, Overflow::drop}}};
  core::choose_clock();
  core::Runtime::instance().begin_run(live, {}, {}, []() noexcept {});
  std::atomic<bool> woken{false};
  sleeper = std::jthread{[&] {
    live->doorbell().nap(std::chrono::hours{1});
    woken = true;
  }};
  for (int number = 0; number != 16; ++number) RINGTAP_EMIT(Numbered{0, number});
  prepare_thread({.wakes_consumer = false});
  for (int number = 0; number != 100; ++number) RINGTAP_EMIT(Numbered{0, number});
  EXPECT_FALSE(woken);
  prepare_thread({.wakes_consumer = true});
  RINGTAP_EMIT(Numbered{});
  sleeper.join();
  EXPECT_TRUE(woken);
  core::Runtime::instance().end_run();
}

TEST(Rings, AnEventArrivesWithoutAFlushThoughItsThreadHasEnded) {
  Monitor monitor{Options{}};
  std::thread{[] { RINGTAP_VALUE("last_words", 1); }}.join();
  test::wait_until([&] { return monitor.counts().delivered != 0; });
  EXPECT_EQ(monitor.counts().delivered, 1);
}

TEST(Rings, ShortThreadsReuseRingsAndLoseNothing) {
  Monitor monitor{Options{.overflow = Overflow::block, .ring_bytes = 4096, .max_threads = 2}};
  constexpr int threads = 2000;
  for (int thread = 0; thread != threads; ++thread) {
    std::thread{[] {
      for (int i = 0; i != 5; ++i) RINGTAP_VALUE("v", i);
    }}.join();
  }
  monitor.flush();
  EXPECT_EQ(monitor.counts().delivered, 5 * threads);
}

TEST(Rings, RingsOfEndedThreadsGoColdAndComeBack) {
  Monitor monitor{Options{.max_threads = 8}};
  const auto run_together = [] {
    std::latch all_hold_a_ring{8};
    std::vector<std::jthread> threads;
    while (threads.size() != 8) {
      threads.emplace_back([&] {
        RINGTAP_VALUE("v", 1);
        all_hold_a_ring.arrive_and_wait();
      });
    }
  };
  run_together();
  test::wait_until([] { return warm_rings() == 0; });
  run_together();
  monitor.flush();
  EXPECT_EQ(monitor.counts().delivered, 16);
}

TEST(Rings, AThreadPastTheCapDropsAndCountsUntilARingIsFree) {
  Monitor monitor{Options{.overflow = Overflow::block, .max_threads = 1}};
  testing::internal::CaptureStderr();
  std::latch holds{1};
  std::latch may_end{1};
  std::jthread holder{[&] {
    prepare_thread();
    holds.count_down();
    may_end.wait();
  }};
  holds.wait();
  RINGTAP_VALUE("v", 1);
  may_end.count_down();
  holder.join();
  RINGTAP_VALUE("v", 2);
  monitor.flush();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("max_threads is 1"));
  EXPECT_EQ(monitor.counts().dropped, 1);
  EXPECT_EQ(monitor.counts().delivered, 1);
}

TEST(Rings, EmitsFromThreadLocalDestructorsAreDelivered) {
  Monitor monitor{Options{}};
  pthread_key_t key{};
  ASSERT_EQ(pthread_key_create(&key, [](void*) { RINGTAP_VALUE("from_key", 1); }), 0);
  std::thread{[&] {
    static thread_local const struct Farewell {
      ~Farewell() { RINGTAP_VALUE("from_object", 1); }
    } farewell;
    pthread_setspecific(key, &key);
    RINGTAP_VALUE("from_body", 1);
  }}.join();
  pthread_key_delete(key);
  EXPECT_EQ(monitor.snapshot().series.size(), 3);
}

std::atomic<std::uint64_t> signals_handled{0};

void emit_from_signal(int /*signal*/) {
  RINGTAP_EMIT(Numbered{1, signals_handled.load()});
  ++signals_handled;
}

TEST(Rings, AnEmitFromASignalHandlerIsDeliveredOrCounted) {
  Monitor monitor{Options{.overflow = Overflow::block, .ring_bytes = 16384}};
  std::array<std::int64_t, 2> last{-1, -1};
  bool in_order = true;
  const auto handler = monitor.attach<Numbered>([&](const Numbered& event) {
    in_order &= std::exchange(last.at(static_cast<std::size_t>(event.thread.value())), event.number.value()) <
                event.number.value();
  });
  std::int64_t emitted = 0;
  signals_handled = 0;
  RINGTAP_EMIT(Numbered{0, emitted++});
  const auto previous = std::signal(SIGUSR1, emit_from_signal);
  {
    const std::jthread interrupter{[target = pthread_self()](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        pthread_kill(target, SIGUSR1);
        std::this_thread::sleep_for(std::chrono::microseconds{10});
      }
    }};
    while (signals_handled < 1000) RINGTAP_EMIT(Numbered{0, emitted++});
  }
  static_cast<void>(std::signal(SIGUSR1, SIG_IGN));  // discards one that is still pending
  static_cast<void>(std::signal(SIGUSR1, previous));
  monitor.flush();
  const Counts counts = monitor.counts();
  EXPECT_TRUE(in_order);
  EXPECT_EQ(last[0], emitted - 1);
  EXPECT_EQ(counts.delivered + counts.dropped, static_cast<std::uint64_t>(emitted) + signals_handled);
  EXPECT_LE(counts.dropped, signals_handled);
}

TEST(Rings, AHandlerThatFillsItsOwnRingDropsInPlaceOfWaitingForItself) {
  Monitor monitor{Options{.overflow = Overflow::block, .ring_bytes = 4096}};
  const auto handler = monitor.attach<Numbered>([](const Numbered&) {
    for (int i = 0; i != 100; ++i) RINGTAP_VALUE("echo", i);
  });
  RINGTAP_EMIT(Numbered{});
  monitor.flush();
  EXPECT_EQ(monitor.counts().delivered, 1 + 64);
  EXPECT_EQ(monitor.counts().dropped, 36);
}

TEST(Rings, AWaitForRoomEndsWithTheMonitor) {
  std::optional<Monitor> monitor{std::in_place, Options{.overflow = Overflow::block, .ring_bytes = 4096}};
  std::promise<void> resume;
  monitor->attach<Numbered>([resumed = resume.get_future().share()](const Numbered&) { resumed.wait(); })
      .release();
  RINGTAP_EMIT(Numbered{});
  test::wait_until(
      [] { return !core::own_ring_has_records(); });  // the consumer is on its way to the handler
  std::atomic<int> returned{0};
  const std::jthread producer{[&] {
    for (; returned != 1000; ++returned) RINGTAP_EMIT(Numbered{});
    resume.set_value();  // only now can the consumer drain, and the Monitor's destructor return
  }};
  test::wait_until([&] { return returned == 64; });
  monitor.reset();
  EXPECT_EQ(returned, 1000);
}

TEST(Rings, CountsNeverGoBackWhileLongEventsFlow) {
  Monitor monitor{Options{.ring_bytes = 65536}};
  const std::jthread producer{[](const std::stop_token& stop) {
    const std::string padding(800, 'p');
    while (!stop.stop_requested()) RINGTAP_EMIT(LongNumbered{.padding = padding});
  }};
  for (Counts last; last.delivered < 20'000;) {
    const Counts counts = monitor.counts();
    ASSERT_GE(counts.emitted, last.emitted);
    ASSERT_GE(counts.emitted, counts.delivered + counts.dropped);
    last = counts;
  }
}

TEST(Rings, AThreadWithRoomLeftInAnEndedRunWritesToTheNext) {
  constexpr int events = 100;  // enough for its cursor to be open at the end
  std::barrier turn{2};
  const std::jthread emitter{[&] {
    for (int run = 0; run != 3; ++run) {
      turn.arrive_and_wait();
      for (int number = 0; number != events; ++number) {
        if (run == 1) RINGTAP_EMIT(LongNumbered{0, number, "a text"});
        if (run != 1) RINGTAP_EMIT(Numbered{0, number});
      }
      turn.arrive_and_wait();
    }
  }};
  for (int run = 0; run != 3; ++run) {
    Monitor monitor;
    turn.arrive_and_wait();
    turn.arrive_and_wait();
    monitor.flush();
    EXPECT_EQ(monitor.counts().delivered, events);
  }
}

TEST(Rings, ThreadsMayEmitWhileMonitorsComeAndGo) {
  std::vector<std::jthread> producers;
  while (producers.size() != 2) {
    producers.emplace_back([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        RINGTAP_SCOPE("scope");
        RINGTAP_EMIT(LongNumbered{.padding = "text"});
        std::this_thread::yield();
      }
    });
  }
  for (std::size_t run = 0; run != 100; ++run) {
    Monitor monitor{Options{.overflow = Overflow::block, .ring_bytes = std::size_t{4096} << run % 3}};
    RINGTAP_VALUE("mine", 1);
    ASSERT_EQ(monitor.snapshot("mine").series.at(0).total.count, 1);
  }
}

}  // namespace
}  // namespace ringtap
