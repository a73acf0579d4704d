// Live events know their thread, however rings change hands.
#include <latch>

#include "support/threads.hpp"

namespace ringtap {
namespace {

using test::Signatures;

TEST(Threads, MoreAtOnceThanHaveNumbersAreAllKnownToHandlersSinksAndCaptures) {
  struct Checker : Sink {
    Checker() : Sink{{.name = "checker", .events = {"test"}}} {}
    void on_event(const Event& event) override { signatures(event); }
    Signatures signatures;
  };
  constexpr int threads = 300;
  constexpr int each = 10;
  Monitor monitor{Options{.overflow = Overflow::block, .ring_bytes = 4096, .max_threads = 512}};
  Signatures handled;
  const auto handler = monitor.attach({"test"}, std::ref(handled));
  const auto sink = std::make_shared<Checker>();
  const auto attached = monitor.attach_sink(sink);
  const Capture capture{monitor, {"test"}};

  std::latch all_have_emitted{threads};
  std::vector<std::jthread> emitters;
  for (int thread = 0; thread != threads; ++thread) {
    emitters.emplace_back([&, thread] {
      test::emit_as("worker " + std::to_string(thread), each);
      all_have_emitted.arrive_and_wait();
    });
  }
  emitters.clear();

  Signatures captured;
  for (const Event& event : capture.events()) captured(event);
  for (const Signatures& seen : {handled, sink->signatures, captured}) EXPECT_EQ(seen.good, threads * each);
}

TEST(Threads, ThoseThatInheritABacklogAReserveOrAFullRingAreToldApart) {
  for (const std::size_t ring_bytes : {4096U, 1U << 20U}) {
    Monitor monitor{Options{.ring_bytes = ring_bytes, .max_threads = 2}};
    Signatures seen;
    const auto handler = monitor.attach({"test.signed"}, std::ref(seen));
    constexpr int threads = 200;
    constexpr int each = 50;
    {
      const test::StalledConsumer stalled{monitor};
      test::emit_from_short_threads(threads, each);
    }
    test::emit_from_short_threads(threads, each);
    monitor.flush();
    const Counts counts = monitor.counts();
    EXPECT_EQ(counts.emitted, 2 * threads * each + 1);
    EXPECT_EQ(seen.good + counts.dropped, 2 * threads * each);
    EXPECT_EQ(counts.dropped == 0, ring_bytes != 4096);
  }
}

TEST(Threads, ABusyOneGetsANumberAfterACrowdOfShortOnes) {
  Monitor monitor{Options{.overflow = Overflow::block}};
  Signatures seen;
  core::Origin last = core::unknown_origin;
  const auto handler = monitor.attach({"test"}, [&](const Event& event) {
    seen(event);
    last = core::origin_of(core::EventAccess::records(event).front());
  });
  test::emit_from_short_threads(1000, 1);
  monitor.flush();
  EXPECT_EQ(last, core::origin_in_trailer);
  std::thread{test::emit_as, "busy", 11'000}.join();
  monitor.flush();
  EXPECT_TRUE(core::is_numbered(last));
  EXPECT_EQ(seen.good, 12'000);
}

// The names of a thread's events, as runs, if it is renamed after `before` of them.
std::vector<std::pair<std::string, int>> names_around_a_renaming(int before,
                                                                 const std::function<void()>& then) {
  Monitor monitor{Options{.overflow = Overflow::block}};
  std::vector<std::pair<std::string, int>> runs;
  const auto handler = monitor.attach({"user"}, [&](const Event& event) {
    if (runs.empty() || runs.back().first != event.thread().name) runs.emplace_back(event.thread().name, 0);
    ++runs.back().second;
  });
  std::thread{[&] {
    pthread_setname_np(pthread_self(), "old");
    for (int i = 0; i != before; ++i) RINGTAP_VALUE("renamed", i);
    pthread_setname_np(pthread_self(), "new");
    then();
    for (int i = 0; i != 10'000; ++i) RINGTAP_VALUE("renamed", i);
  }}.join();
  monitor.flush();
  return runs;
}

TEST(Threads, ANewNameIsNoticedSoonAndAtOnceAfterPrepareThread) {
  using testing::ElementsAre;
  using testing::Pair;
  for (const int before : {1, 2, 50, 30'000}) {
    const int latest = std::min(2 * before - 1, before + 8192);
    EXPECT_THAT(names_around_a_renaming(before, [] {}),
                ElementsAre(Pair("old", testing::AllOf(testing::Ge(before), testing::Le(latest))),
                            Pair("new", testing::_)));
    EXPECT_THAT(names_around_a_renaming(before, [] { prepare_thread(); }),
                ElementsAre(Pair("old", before), Pair("new", 10'000)));
  }
}

TEST(Threads, RingtapsOwnEventsHaveNone) {
  Monitor monitor;
  const Capture capture{monitor, {"user", "ringtap.anomaly"}};
  RINGTAP_VALUE("loss", std::numeric_limits<double>::quiet_NaN());
  const std::vector<Event> events = capture.events();
  EXPECT_EQ(events.at(0).thread().id, gettid());
  EXPECT_EQ(events.at(1).thread().id, 0);
  EXPECT_EQ(events[1].thread().name, "");
}

}  // namespace
}  // namespace ringtap
