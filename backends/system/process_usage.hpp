// This process's use of CPU and memory, against what it is allowed.
#pragma once

#include <chrono>
#include <filesystem>
#include <vector>

#include <ringtap/events/system.hpp>

namespace ringtap::sampling {

class ProcessUsage {
 public:
  // `root` stands for "/", under which are /proc and /sys/fs/cgroup.
  explicit ProcessUsage(std::filesystem::path root = "/");

  // The CPU's figures are since the last call. What cannot be read is left out.
  machine::Process read();

 private:
  // A control group that this process is in, or one above that.
  struct Group {
    std::filesystem::path folder;
    bool is_version_2;
  };

  static void add_groups(const std::filesystem::path& mount, std::filesystem::path path, bool is_version_2,
                         std::vector<Group>& groups);
  double allowed_cores() const;
  void read_memory(machine::Process& usage) const;

  std::filesystem::path root_;
  std::vector<Group> memory_groups_;
  std::vector<Group> cpu_groups_;
  std::chrono::steady_clock::time_point last_read_;
  std::chrono::nanoseconds last_cpu_time_;
};

}  // namespace ringtap::sampling
