// SIGKILL, and what is made of what it leaves.
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <random>
#include <thread>

#include "recording/leftover.hpp"
#include "recording/recorder.hpp"
#include "recording/recovery.hpp"
#include "support/recordings.hpp"

namespace ringtap::recording {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using test::Child;
using test::Runs;
using test::Scratch;
using testing::AnyOf;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr std::size_t threads = 3;

recording::Recovery recover(const Scratch& scratch) {
  return recording::recover(scratch.directory(), scratch.shm());
}

// Three threads emit. When each has made `least` emits the process is killed, by the last to get there.
// They stop there too, unless they are to `race` on. Returns the emits that had returned.
std::array<std::int64_t, threads> emit_until_killed(const Options& options, std::int64_t least, bool race) {
  const auto returned = test::share_with_children<std::array<std::atomic<std::int64_t>, threads>>();
  Child child{[&] {
    const Monitor monitor{options};
    std::atomic<std::size_t> arrived{0};
    std::vector<std::jthread> emitters;
    for (std::size_t source = 0; source != threads; ++source) {
      emitters.emplace_back([&, source] {
        for (std::int64_t number = 0; race || number != least; ++number) {
          RINGTAP_EMIT(test::Numbered{source, number});
          (*returned)[source].store(number + 1, std::memory_order_release);
          if (number + 1 == least && ++arrived == threads) ::kill(getpid(), SIGKILL);
        }
      });
    }
  }};
  EXPECT_EQ(child.wait(), -SIGKILL);
  return {(*returned)[0], (*returned)[1], (*returned)[2]};
}

// An emit that was under way may be there too.
void expect_each_once(const Scratch& scratch, const std::array<std::int64_t, threads>& returned, bool race) {
  const auto streams = scratch.read();
  ASSERT_THAT(streams, SizeIs(1));
  for (std::size_t source = 0; source != threads; ++source) {
    EXPECT_THAT(streams[0].sources.at(static_cast<std::int64_t>(source)),
                AnyOf(Runs{{0, returned[source]}}, Runs{{0, returned[source] + (race ? 1 : 0)}}));
  }
  EXPECT_EQ(streams[0].account.ending, Ending::recovered);
  EXPECT_THAT(streams[0].account.notes, IsEmpty());
  EXPECT_THAT(test::files_in(scratch.shm()), IsEmpty());
}

TEST(Crash, EveryEmitThatHadReturnedIsThereOnce) {
  for (const std::int64_t events : {1, 777, 16'385, 1'000'003}) {
    const Scratch scratch;
    const auto returned = emit_until_killed(scratch.options(), events, false);
    ASSERT_THAT(returned, testing::Each(events));
    EXPECT_THAT(recover(scratch).done, SizeIs(1));
    EXPECT_THAT(recover(scratch).done, IsEmpty());
    expect_each_once(scratch, returned, false);
  }
}

TEST(Crash, LikewiseAtTwoHundredRandomPoints) {
  std::mt19937_64 random{1};
  for (int trial = 0; trial != 200 && !HasFailure(); ++trial) {
    const Scratch scratch;
    const std::size_t ring_bytes = std::size_t{4096} << random() % 9;
    const auto least = static_cast<std::int64_t>(1 + random() % (1U << random() % 16));
    SCOPED_TRACE(testing::PrintToString(std::tuple{trial, ring_bytes, least}));
    const auto returned = emit_until_killed(scratch.options(Overflow::block, ring_bytes), least, true);
    recover(scratch);
    expect_each_once(scratch, returned, true);
  }
}

// The window in which a wrong order of stores would show is a few instructions wide.
TEST(Crash, AtEachInstructionOfADrainEveryEventIsInOnePlaceAndHasItsThread) {
  if (test::is_sanitized) GTEST_SKIP() << "most instructions would be the sanitizer's";
  const Scratch scratch;
  constexpr int cannot_be_traced = 77;
  Child child{[&] {
    const test::FaultyDisk disk{test::FaultyDisk::Fault::stalled};
    core::choose_clock();
    const core::RingSettings rings{64, 2, Overflow::block};
    Recorder recorder{scratch.options(), rings, 0, {}};
    core::RingPool pool{rings, recorder.memory()};
    pool.memory().save_names(core::Catalogue{});
    core::ThreadTable numbers;
    core::Drain drain{pool,
                      numbers,
                      core::read_clocks(),
                      0,
                      0,
                      [](auto, auto) {},
                      [&](auto records, std::size_t events) { recorder.record(records, events, drain); }};
    const std::array both{&pool.ring(pool.acquire().value()), &pool.ring(pool.acquire().value())};
    const auto write = [&](std::uint64_t number) {
      core::Ring& ring = *both.at(number % 2);
      if (number == 1 || number == 4) {  // from a thread that is new to the ring, whose id is that number
        ring.at(ring.head) = {detail::no_stamp, detail::new_writer_event, 0, 0, 1, 0, {number}};
        ++ring.head;
      }
      ring.at(ring.head) = {detail::no_stamp, detail::value_event, 0, 0, 0, 0, {number}};
      ++ring.head;
    };
    both[0]->writer.id = 9;
    for (const unsigned number : {0U, 1U}) write(number);
    drain.run(core::read_clocks());
    for (const unsigned number : {2U, 3U, 4U}) write(number);
    const core::ClockReading now = core::read_clocks();
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(cannot_be_traced);
    raise(SIGSTOP);
    drain.run(now);
    _exit(0);
  }};
  const auto is_stopped = [&] {
    siginfo_t info{};
    waitid(P_PID, static_cast<id_t>(child.pid()), &info, WEXITED | WSTOPPED | WNOWAIT);
    return info.si_code == CLD_TRAPPED;
  };
  int instructions = 0;
  for (; is_stopped(); ++instructions, ptrace(PTRACE_SINGLESTEP, child.pid(), nullptr, nullptr)) {
    using Writers = std::multimap<std::uint64_t, std::uint32_t>;  // by the event's number
    Writers writers;
    const auto leftover = Leftover::open(test::files_in(scratch.shm()).at(0));
    const SpoolReader& spool = leftover->reader();
    spool.read([&](std::span<Record> records) {
      core::for_each_event(records, [&](const Record& record) {
        if (record.event != detail::value_event) return;  // the last look at its scopes
        writers.emplace(record.slots[0], core::thread_of(record, spool.catalogue().threads()).id);
      });
    });
    ASSERT_EQ(writers, (Writers{{0, 9}, {1, 1}, {2, 9}, {3, 1}, {4, 4}}))
        << "at instruction " << instructions;
  }
  const int status = child.wait();
  if (status == cannot_be_traced) GTEST_SKIP() << "ptrace is not allowed here";
  EXPECT_EQ(status, 0);
  EXPECT_GT(instructions, 100);
}

TEST(Crash, RecoveryCanItselfBeKilledAndRunAgain) {
  const Scratch scratch;
  std::optional<test::FaultyDisk> disk{test::FaultyDisk::Fault::stalled};  // so that all is left to it
  const auto returned = emit_until_killed(scratch.options(), 20'000, false);
  disk.reset();
  int kills = 0;
  for (auto delay = 100us; !fs::is_empty(scratch.shm()); delay += delay / 10) {
    Child child{[&] { recover(scratch); }};
    std::this_thread::sleep_for(delay);
    kills += child.kill() == -SIGKILL ? 1 : 0;
  }
  EXPECT_GT(kills, 0);
  expect_each_once(scratch, returned, false);
}

TEST(Crash, RecoveriesAtTheSameTimeAddEachEventOnce) {
  const Scratch scratch;
  const auto returned = emit_until_killed(scratch.options(), 20'000, false);
  const auto work = [&] { _exit(static_cast<int>(recover(scratch).done.size())); };
  std::array children{Child{work}, Child{work}, Child{work}};
  EXPECT_EQ(children[0].wait() + children[1].wait() + children[2].wait(), 1);
  expect_each_once(scratch, returned, false);
}

TEST(Crash, ARecoveryThatFindsTheDiskFullKeepsTheSpool) {
  const Scratch scratch;
  const auto returned = emit_until_killed(scratch.options(), 100, false);
  {
    const test::FaultyDisk disk{test::FaultyDisk::Fault::full};
    EXPECT_THAT(recover(scratch).failures, ElementsAre(testing::HasSubstr("No space left")));
  }
  recover(scratch);
  expect_each_once(scratch, returned, false);
}

TEST(Crash, ASpoolWhosePositionsAreDamagedIsRefusedAndHarmsNoSegment) {
  const Scratch scratch;
  const auto returned = emit_until_killed(scratch.options(), 30'000, false);
  const File spool{test::files_in(scratch.shm()).at(0), O_RDWR};
  for (const std::size_t committed : {offsetof(SpoolHeader, drained), offsetof(SpoolHeader, written)}) {
    const std::string sound = spool.read(committed, 1);
    spool.write(committed, std::string(1, static_cast<char>(sound[0] ^ 2)));
    EXPECT_THAT(recover(scratch).failures, ElementsAre(testing::HasSubstr("damaged")));
    spool.write(committed, sound);
  }
  recover(scratch);
  expect_each_once(scratch, returned, false);
}

TEST(Crash, ALiveProcessIsLeftAlone) {
  const Scratch scratch;
  Monitor monitor{scratch.options()};
  test::emit_numbered(0, 0, 5);
  EXPECT_EQ(recover(scratch).still_running, 1);
  sweep(scratch.shm(), {.age = 0s, .bytes = 0, .grace = 0s});
  EXPECT_THAT(test::files_in(scratch.shm()), SizeIs(1));
  monitor.stop();
  EXPECT_EQ(scratch.read().at(0).sources.at(0), (Runs{{0, 5}}));
}

TEST(Crash, TheNextRunInTheDirectoryRecoversTheLast) {
  const Scratch scratch;
  emit_until_killed(scratch.options(), 100, false);
  Monitor{scratch.options()}.stop();
  EXPECT_THAT(test::files_in(scratch.shm()), IsEmpty());
  EXPECT_EQ(scratch.read().at(0).account.read, threads * 100);
}

TEST(Crash, LeftoversThatNobodyRecoversAreBoundedInSizeAndAge) {
  const Scratch older;
  const Scratch newer;
  Options options = newer.options();
  options.shm_directory = older.shm();
  for (const Scratch* scratch : {&older, &newer}) fs::create_directory(scratch->directory());
  const auto returned = emit_until_killed(older.options(), 100, false);
  const std::uintmax_t bytes_of_one = fs::file_size(test::files_in(older.shm()).at(0));
  emit_until_killed(options, 100, false);

  sweep(older.shm(), {.bytes = bytes_of_one * 3 / 2});
  EXPECT_EQ(older.read().at(0).account.ending, Ending::recovered);
  EXPECT_THAT(test::files_in(older.shm()), SizeIs(1));

  fs::remove_all(newer.directory());
  EXPECT_THAT(sweep(older.shm(), {.bytes = 0}), IsEmpty());
  EXPECT_THAT(sweep(older.shm(), {.age = 0s, .grace = 0s}), ElementsAre(newer.directory()));
  EXPECT_FALSE(fs::exists(newer.directory()));
  expect_each_once(older, returned, false);
}

}  // namespace
}  // namespace ringtap::recording
