// fork(), from a process whose Monitor records.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "support/recordings.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using test::Child;
using test::emit_numbered;
using test::Sources;
using testing::IsEmpty;
using testing::SizeIs;

class Fork : public testing::Test {
 protected:
  void SetUp() override {
    if (test::is_sanitized) GTEST_SKIP() << "a sanitizer's own allocator can be left locked by a fork";
  }

  test::Scratch scratch_;
  Monitor monitor_{scratch_.options(Overflow::block, 4096)};
};

TEST_F(Fork, AThousandWhileThreadsEmitHangNothingAndRepeatNoEvent) {
  constexpr std::int64_t forks = 1000;
  std::array<std::int64_t, 2> emitted{};
  {
    const auto emit = [&](const std::stop_token& stop, std::size_t source) {
      for (std::int64_t& number = emitted.at(source); !stop.stop_requested(); number += 100) {
        emit_numbered(static_cast<std::int64_t>(source), number, number + 100);
        Series{"named under the lock"}.record(1);
        std::this_thread::sleep_for(200us);
      }
    };
    const std::jthread first{emit, 0};
    const std::jthread second{emit, 1};
    for (std::int64_t child = 0; child != forks; ++child) {
      ASSERT_EQ(Child{[&] { emit_numbered(2 + child, 0, 3); }}.wait(), 0);
      if (child % 4 == 0) monitor_.flush(1min);  // recovers them, before a small /dev/shm fills
    }
  }
  ASSERT_EQ(monitor_.stop(1min), Status::ok);

  const auto streams = scratch_.read();
  ASSERT_THAT(streams, SizeIs(1 + forks));
  EXPECT_EQ(streams[0].sources, (Sources{{0, {{0, emitted[0]}}}, {1, {{0, emitted[1]}}}}));
  for (std::int64_t child = 0; child != forks; ++child)
    ASSERT_EQ(streams[1 + static_cast<std::size_t>(child)].sources, (Sources{{2 + child, {{0, 3}}}}));
  EXPECT_THAT(test::files_in(scratch_.shm()), IsEmpty());
}

TEST_F(Fork, AChildRecordsOnItsOwnWithTheParentsNamesAndNoneOfItsHandlers) {
  const Series inherited{"inherited"};
  const auto calls = test::share_with_children<std::atomic<int>>();
  const auto handler = monitor_.attach({"user"}, [&](const Event&) { ++*calls; });
  inherited.record(1);
  Child child{[&] {
    inherited.record(2);
    const Snapshot snapshot = monitor_.snapshot();
    const bool is_own = snapshot.events.emitted == 1 && snapshot.find("inherited")->total.mean == 2;
    _exit(is_own && monitor_.stop() == Status::ok ? 0 : 1);
  }};
  const pid_t pid = child.pid();
  EXPECT_EQ(child.wait(), 0);
  monitor_.stop();

  EXPECT_EQ(*calls, 1);
  const auto streams =
      scratch_.read([](const Event& event) { EXPECT_EQ(event.field("series"), FieldValue{"inherited"}); });
  ASSERT_THAT(streams, SizeIs(2));
  EXPECT_EQ(streams[1].properties.at("pid"), std::to_string(pid));
  EXPECT_EQ(streams[1].properties.at("parent"), streams[0].properties.at("id"));
  EXPECT_EQ(streams[1].account.read, 1);
  EXPECT_EQ(streams[1].account.ending, recording::Ending::closed);
}

TEST_F(Fork, AChildThatDoesNotEmitHasNoThreadNoMappingAndNoFile) {
  emit_numbered(0, 0, 1);
  monitor_.flush();
  const auto holds_nothing = [&] {
    for (const auto& descriptor : std::filesystem::directory_iterator{"/proc/self/fd"}) {
      if (read_symlink(descriptor).parent_path() == scratch_.shm()) return false;
    }
    return test::contents_of("/proc/self/maps").find(scratch_.shm()) == std::string::npos &&
           test::contents_of("/proc/self/task/" + std::to_string(getpid()) + "/status")
                   .find("Threads:\t1\n") != std::string::npos;
  };
  EXPECT_FALSE(holds_nothing());
  Child child{[&] {
    if (holds_nothing()) execlp("true", "true", nullptr);
    _exit(1);
  }};
  EXPECT_EQ(child.wait(), 0);
  monitor_.stop();
  EXPECT_THAT(scratch_.read(), SizeIs(1));
}

TEST_F(Fork, AChildMayMakeAMonitorOfItsOwnAndForkInTurn) {
  const test::Scratch other;
  Child child{[&] {
    const Monitor own{other.options()};
    emit_numbered(1, 0, 2);
    Child{[] { emit_numbered(2, 0, 4); }}.wait();
  }};
  ASSERT_EQ(child.wait(), 0);
  const auto streams = other.read();
  ASSERT_THAT(streams, SizeIs(2));
  EXPECT_EQ(streams[0].sources, (Sources{{1, {{0, 2}}}}));
  EXPECT_EQ(streams[1].sources, (Sources{{2, {{0, 4}}}}));
}

TEST_F(Fork, WhatAChildLeavesIsRecoveredWithNoCallFromTheParent) {
  ASSERT_EQ(Child{[] { emit_numbered(1, 0, 3); }}.wait(), 0);
  test::wait_until([&] { return test::files_in(scratch_.shm()).size() == 1; });
  EXPECT_EQ(scratch_.read().back().sources, (Sources{{1, {{0, 3}}}}));
}

TEST_F(Fork, TheChildOfAThreadEndsWithThatThread) {
  std::jthread{[] {
    if (fork() == 0) emit_numbered(1, 0, 3);
  }}.join();
  int status = -1;
  EXPECT_GT(wait(&status), 0);
  EXPECT_EQ(status, 0);
  monitor_.stop();
  EXPECT_EQ(scratch_.read().back().account.ending, recording::Ending::closed);
}

TEST_F(Fork, AChildsFirstTimingBeginsOnceItsEngineHasStarted) {
  const auto has_started = [] { return test::files_in("/proc/self/task").size() > 1; };
  EXPECT_EQ(Child{[&] {
              RINGTAP_SCOPE("first");
              _exit(has_started() ? 0 : 1);
            }}.wait(),
            0);
}

TEST(ForkWithNoOutput, AChildsEventsCountAsDroppedInItsParent) {
  if (test::is_sanitized) GTEST_SKIP() << "a sanitizer's own allocator can be left locked by a fork";
  Monitor monitor;
  testing::internal::CaptureStderr();
  EXPECT_EQ(Child{[&] {
              emit_numbered(1, 0, 100);
              monitor.flush();
            }}.wait(),
            0);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("do not reach its parent"));
  EXPECT_EQ(std::pair(monitor.counts().emitted, monitor.counts().dropped), std::pair(100UL, 100UL));
}

TEST(ForkInAStart, AChildMadeWhileAnotherThreadStartsTheFirstMonitorCanMakeItsOwn) {
  if (test::is_sanitized) GTEST_SKIP() << "a sanitizer's own allocator can be left locked by a fork";
  const auto fork_while_starting = [] {
    std::atomic<bool> has_started{false};
    const std::jthread starter{[&] {
      const Monitor first;
      has_started = true;
    }};
    do {
      if (Child{[] { Monitor{}.flush(); }}.wait() != 0) _exit(1);
    } while (!has_started);
  };
  for (int round = 0; round != 50; ++round) ASSERT_EQ(Child{fork_while_starting}.wait(), 0);
}

}  // namespace
}  // namespace ringtap
