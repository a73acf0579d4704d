// What a recording Monitor takes from its host: signals, memory, threads' rings and descriptors.
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/recordings.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// A line of a task's status, such as the mask "SigBlk".
std::uint64_t mask_of(const std::filesystem::path& task, const std::string& key) {
  const std::string status = test::contents_of(task / "status");
  return std::stoull(status.substr(status.find(key + ':') + key.size() + 1), nullptr, 16);
}

TEST(Host, GetsNoSignalHandlerAndNoThreadThatTakesItsSignals) {
  std::thread{[] {}}.join();  // the C library installs a handler of its own for a first thread
  const std::uint64_t caught = mask_of("/proc/self", "SigCgt");
  const std::uint64_t blocked = mask_of("/proc/self", "SigBlk");
  const test::Scratch scratch;
  Monitor monitor{scratch.options()};
  const auto logger = monitor.attach_logger(LogLevel::error);
  RINGTAP_VALUE("v", 1);
  monitor.flush();

  EXPECT_EQ(mask_of("/proc/self", "SigCgt"), caught);
  EXPECT_EQ(mask_of("/proc/self", "SigBlk"), blocked);
  int ours = 0;
  for (const auto& task : test::files_in("/proc/self/task")) {
    if (!test::contents_of(task / "comm").starts_with("ringtap") ||
        task.filename() == std::to_string(getpid()))
      continue;
    ++ours;
    for (const int signal : {SIGINT, SIGTERM, SIGCHLD, SIGPIPE, SIGALRM, SIGUSR1, SIGPROF, SIGXFSZ})
      EXPECT_NE(mask_of(task, "SigBlk") >> (signal - 1) & 1U, 0) << task << " takes " << signal;
  }
  EXPECT_GE(ours, 4);
}

TEST(Host, AHundredThousandShortThreadsLoseNothingAndTheirMemoryComesBack) {
  constexpr std::int64_t threads = test::is_sanitized ? 5000 : 100'000;
  const test::Scratch scratch;
  Monitor monitor{scratch.options()};
  const auto spool_bytes = [&] {
    struct stat status {};
    stat(test::files_in(scratch.shm()).at(0).c_str(), &status);
    return status.st_blocks * 512;
  };
  const auto before = spool_bytes();
  for (std::int64_t source = 0; source != threads;) {
    std::array<std::jthread, 8> at_once;
    for (std::jthread& thread : at_once) thread = std::jthread{test::emit_numbered, source++, 0, 2};
  }
  test::wait_until([&] { return spool_bytes() < before + (1 << 19); });  // less than one ring
  monitor.stop();

  const test::Sources sources = scratch.read().at(0).sources;
  EXPECT_EQ(sources.size(), threads);
  EXPECT_THAT(sources, testing::Each(testing::Pair(testing::_, test::Runs{{0, 2}})));
}

TEST(Host, AMillionLabelsStayWithinTheCapsAndTheTotalIsRight) {
  constexpr std::uint64_t labels = test::is_sanitized ? 100'000 : 1'000'000;
  const auto program = [] {  // on its own, as names last for the life of a process
    std::uint64_t samples = 0;
    std::size_t growth = 0;
    {
      const test::Scratch scratch;
      Options options = scratch.options();
      options.max_names = 2000;
      options.max_series = 500;
      Monitor monitor{options};
      std::size_t early = 0;
      for (std::uint64_t user = 0; user != labels; ++user) {
        Series{"requests", {{"user", std::to_string(user)}}}.record(1);
        if (user == labels / 10 && monitor.flush(1min) == Status::ok) early = mallinfo2().uordblks;
      }
      monitor.flush(1min);
      growth = std::max(early, mallinfo2().uordblks) - early;
      for (const SeriesSummary& series : monitor.snapshot().series) samples += series.total.count;
      samples += scratch.read().at(0).account.read;
    }
    _exit(samples == 2 * labels && growth < labels / 2 ? 0 : 1);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), HasSubstr("requests{user=\"500\"}"));
}

TEST(Host, ThatClosesAllDescriptorsKeepsItsOwnFilesAsTheyAre) {
  const test::Scratch scratch;
  const std::filesystem::path own = scratch.root() / "own";
  test::write_file(own, "mine");
  test::Child child{[&] {
    Monitor monitor{scratch.options()};
    monitor.flush();
    const int file = open(own.c_str(), O_RDWR);
    int taken = 0;
    for (const auto& descriptor : test::files_in("/proc/self/fd")) {
      std::error_code closed;
      if (read_symlink(descriptor, closed).parent_path() == scratch.shm())
        taken = dup2(file, std::stoi(descriptor.filename()));
    }
    Series{"a new name"}.record(1);
    _exit(monitor.stop() == Status::ok && taken != 0 && close(taken) == 0 ? 0 : 1);
  }};
  EXPECT_EQ(child.wait(), 0);
  EXPECT_EQ(test::contents_of(own), "mine");
  EXPECT_EQ(scratch.read().at(0).account.read, 1);
}

TEST(Host, RunsThatComeAndGoLeaveNoThreadDescriptorOrMapping) {
  const test::Scratch scratch;
  const auto run = [&] {
    Monitor monitor{scratch.options(Overflow::block, 4096)};
    RINGTAP_VALUE("v", 1);
    ASSERT_EQ(monitor.flush(1min), Status::ok);
  };
  const auto held = [] {
    return test::files_in("/proc/self/fd").size() + test::files_in("/proc/self/task").size();
  };
  Monitor{Options{}}.flush();
  const std::size_t before = held();
  for (int cycle = 0; cycle != 100; ++cycle) run();
  test::wait_until([&] {
    return held() <= before && test::contents_of("/proc/self/maps").find(scratch.shm()) == std::string::npos;
  });
  EXPECT_EQ(scratch.read().size(), 100);
}

TEST(Host, ThatClosesAllDescriptorsLosesNoScalarAndNoEventOfItsRun) {
  const test::Scratch scratch;
  const std::filesystem::path own = scratch.root() / "own";
  Options options = scratch.options();
  options.tensorboard_directory = scratch.root() / "board";
  test::Child child{[&] {
    Monitor monitor{options};
    RINGTAP_VALUE("before", 1);
    monitor.flush();
    constexpr int taken = 40;
    for (int descriptor = 3; descriptor != taken; ++descriptor) close(descriptor);
    while (open(own.c_str(), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR) < taken) {
    }
    RINGTAP_VALUE("after", 2);
    monitor.stop();
    for (int descriptor = 3; descriptor != taken; ++descriptor) {
      if (close(descriptor) != 0) _exit(1);
    }
  }};
  EXPECT_EQ(child.wait(), 0);
  EXPECT_EQ(test::contents_of(own), "");
  EXPECT_THAT(scratch.read().at(0).account.notes, testing::IsEmpty());
  if (!test::is_sanitized) {  // under ThreadSanitizer, all threads share the descriptors
    EXPECT_EQ(analyze(options.tensorboard_directory).series.size(), 2);
  }
}

}  // namespace
}  // namespace ringtap
