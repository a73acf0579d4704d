// The scopes that a thread is in, as a stall and a recording of a killed process tell them.
#include <pthread.h>

#include <csignal>
#include <thread>

#include "recording/recovery.hpp"
#include "support/recordings.hpp"

namespace ringtap {
namespace {

using detail::OpenScopes;
using testing::ElementsAre;
using testing::HasSubstr;

std::size_t filled_slots() {
  return static_cast<std::size_t>(std::ranges::count_if(detail::producer.scopes->slots,
                                                        [](const auto& slot) { return slot.load() != 0; }));
}

std::unique_ptr<detail::ScopeTimer> enter_a_scope() {
  static std::atomic<detail::NameId> site;
  return std::make_unique<detail::ScopeTimer>(site, "held");
}

TEST(OpenScopes, ASlotKeepsItsAgeAcrossTheWrapOfItsTicks) {
  constexpr std::uint64_t wrap = std::uint64_t{1} << 56U;
  constexpr std::int64_t age = std::int64_t{5} << OpenScopes::coarse_bits;
  for (const std::uint64_t start : {std::uint64_t{0}, wrap - age / 5, 7 * wrap + age}) {
    const std::uint64_t slot = OpenScopes::slot_of(OpenScopes::series_mask, start);
    EXPECT_EQ(OpenScopes::ticks_since(slot, start + age), age);
    EXPECT_EQ(OpenScopes::ticks_since(slot, start - age), -age);
  }
}

TEST(OpenScopes, TheyAreLeftInAnyOrderOnAnyThreadAndPastTheCapacity) {
  Monitor monitor;
  std::vector<std::unique_ptr<detail::ScopeTimer>> held;
  for (unsigned depth = 1; depth != OpenScopes::capacity + 4; ++depth) {
    held.push_back(enter_a_scope());
    EXPECT_EQ(filled_slots(), std::min(depth, OpenScopes::capacity));
  }
  held[3].reset();
  EXPECT_EQ(filled_slots(), OpenScopes::capacity - 1);
  std::thread{[&] { held.clear(); }}.join();  // as a coroutine does
  EXPECT_EQ(filled_slots(), 0);
  EXPECT_EQ(monitor.snapshot().series.at(0).total.count, OpenScopes::capacity + 3);
}

TEST(OpenScopes, OneThatIsLeftOnAnotherThreadWhileScopesAreOffFreesItsSlot) {
  Monitor monitor;
  std::unique_ptr<detail::ScopeTimer> scope = enter_a_scope();
  monitor.set_enabled("user", false);
  std::thread{[&] { scope.reset(); }}.join();
  EXPECT_EQ(filled_slots(), 0);
}

TEST(OpenScopes, OneThatOutlivesItsMonitorLeavesTheNextOnesAlone) {
  std::optional<Monitor> monitor{std::in_place};
  std::unique_ptr<detail::ScopeTimer> earlier = enter_a_scope();
  monitor.reset();
  monitor.emplace();
  RINGTAP_SCOPE("later");
  earlier.reset();
  EXPECT_EQ(filled_slots(), 1);
}

std::vector<std::string> without_times(const std::vector<Evidence>& all) {
  std::vector<std::string> texts;
  texts.reserve(all.size());
  for (const Evidence& each : all) texts.push_back(each.text.substr(0, each.text.find(" for ")));
  return texts;
}

TEST(OpenScopes, AStallNamesThoseOfEachThreadAndSoDoesItsRecording) {
  const test::Scratch scratch;
  Options options = scratch.options();
  options.stall_floor = std::chrono::milliseconds{300};
  options.rules = {{.series = "*", .preset = Preset::none}};
  Monitor monitor{options};
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::atomic<int> waiting{0};
  const auto wait_in_scope = [&](const char* name) {  // it is their first
    pthread_setname_np(pthread_self(), name);
    static std::array<std::atomic<detail::NameId>, 2> sites;
    const detail::ScopeTimer scope{sites.at(name[0] == 'r' ? 0 : 1), name[0] == 'r' ? "fetch" : "save"};
    ++waiting;
    released.wait();
  };
  std::vector<std::thread> pool;
  for (const char* name : {"reader", "reader", "reader", "writer"}) pool.emplace_back(wait_in_scope, name);
  test::wait_until([&] { return waiting == 4; });
  std::thread{[&] {
    pthread_setname_np(pthread_self(), "trainer");
    RINGTAP_SCOPE("epoch");
    RINGTAP_SCOPE("load");
    for (int step = 0; step != 20; ++step) RINGTAP_EMIT(training::Step{.step = step});
    test::wait_until([&] { return !monitor.snapshot().anomalies.empty(); });
  }}.join();
  release.set_value();
  std::ranges::for_each(pool, &std::thread::join);
  monitor.stop();

  const Anomaly stall = monitor.snapshot().anomalies.at(0);
  EXPECT_THAT(without_times(stall.evidence),
              ElementsAre(R"(thread "trainer" in "load")", R"(thread "writer" in "save")",
                          R"(thread "reader", like 2 others, in "fetch")"));
  EXPECT_THAT(stall.evidence.at(0).text, HasSubstr(R"(, within "epoch" for )"));
  EXPECT_GE(stall.evidence.at(0).figures.at("seconds"), 0.29);
  EXPECT_THAT(stall.message, HasSubstr(R"(It is in "load" (for )"));
  EXPECT_EQ(analyze(scratch.directory()).anomalies.at(0).evidence, stall.evidence);
}

TEST(Crash, ARecordingSaysWhereItsProcessWasKilledBeforeRecoveryAndAfter) {
  const test::Scratch scratch;
  test::Child child{[&] {
    Monitor monitor{scratch.options()};
    for (int step = 0; step != 3; ++step) {
      RINGTAP_SCOPE("forward");
      RINGTAP_EMIT(training::Step{.step = step});
    }
    monitor.flush();
    RINGTAP_SCOPE("step");
    RINGTAP_SCOPE("save");
    std::raise(SIGKILL);
  }};
  ASSERT_EQ(child.wait(), -SIGKILL);
  for (const char* ending : {"recoverable", "recovered"}) {
    const Snapshot report = analyze(scratch.directory());
    EXPECT_EQ(report.processes.at(0).ending, ending);
    EXPECT_EQ(report.processes.at(0).open_scope, "save");
    EXPECT_THAT(report.anomalies.at(0).message, HasSubstr(R"(It was last seen in "save")"));
    EXPECT_THAT(report.anomalies.at(0).evidence.at(0).text, HasSubstr(R"(within "step")"));
    recording::recover(scratch.directory(), scratch.shm());
  }
}

}  // namespace
}  // namespace ringtap
