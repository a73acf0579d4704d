// The process's limits, from the files of machines that this one is not.
#include <fstream>

#include "support/recordings.hpp"
#include "support/support.hpp"
#include "system/process_usage.hpp"

namespace ringtap {
namespace {

class Sampler : public testing::Test {
 protected:
  Sampler() {
    write("proc/self/status", "Name:\ttrain\nVmRSS:\t    1000 kB\n");
    write("proc/meminfo", "MemTotal:       100000 kB\n");
  }

  void write(const std::string& name, const std::string& contents) {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream{root_ / name} << contents;
  }

  machine::Process read() const { return sampling::ProcessUsage{root_}.read(); }

 private:
  test::Scratch scratch_;
  std::filesystem::path root_ = scratch_.directory();
};

TEST_F(Sampler, WithNoLimitMemoryIsAShareOfTheMachine) {
  write("proc/self/cgroup", "4:memory:/\n0::/job\n");
  write("sys/fs/cgroup/job/memory.max", "max\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(read().resident_bytes.value(), 1'024'000);
  EXPECT_EQ(read().memory_usage.value(), 0.01);
}

TEST_F(Sampler, TheFullestGroupAboveItCountsLessItsCache) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "50000000\n");
  write("sys/fs/cgroup/job/step/memory.current", "5000000\n");
  write("sys/fs/cgroup/job/memory.max", "10000000\n");
  write("sys/fs/cgroup/job/memory.current", "9000000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 1\nactive_file 7\ninactive_file 1000000\n");
  EXPECT_EQ(read().memory_usage.value(), 0.8);
}

TEST_F(Sampler, AContainerOfVersionOneSeesOnlyItsOwnGroup) {
  write("proc/self/cgroup", "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "10000000\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "6000000\n");
  write("sys/fs/cgroup/memory/memory.stat", "inactive_file 5\ntotal_inactive_file 1000000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  const machine::Process usage = read();
  EXPECT_EQ(usage.memory_usage.value(), 0.5);
  EXPECT_EQ(usage.cpu_utilization.value(), std::min(2 * usage.cpu_cores.value(), 1.0));
}

TEST_F(Sampler, ItsEventsDoNotPutOffAStall) {
  constexpr std::int64_t second = 1'000'000'000;
  test::Replay replay;
  for (int step = 1; step <= 20; ++step) {
    replay.emit(training::Step{.step = step}, step * second);
    replay.tick(step * second, true);
  }
  for (int time = 21; time != 150; ++time) {
    replay.emit(read(), time * second);
    replay.tick(time * second, true);
  }
  EXPECT_THAT(replay.snapshot().anomalies,
              testing::ElementsAre(testing::Field(&Anomaly::kind, AnomalyKind::stall)));
}

}  // namespace
}  // namespace ringtap
