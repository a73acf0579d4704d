// The files are those of proc(5), and of the kernel's admin-guide/cgroup-v2 and cgroup-v1.
#include "system/process_usage.hpp"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <system_error>
#include <utility>

#include "core/file.hpp"
#include "core/text.hpp"

namespace ringtap::sampling {
namespace {

namespace fs = std::filesystem;

std::string contents_of(const fs::path& path) try {
  constexpr std::size_t longest = 16 * 1024;
  const auto file = core::File::if_exists(path, O_RDONLY);
  return file ? file->read(0, longest) : "";
} catch (const std::system_error&) {
  return "";
}

// The number that follows `key` at the start of a line. "max" is none.
std::optional<double> number_in(const std::string& text, std::string_view key = {}) {
  const std::size_t start = ('\n' + text).find(std::string{'\n'}.append(key));
  if (start == std::string::npos) return std::nullopt;
  const std::string_view rest = core::trim(std::string_view{text}.substr(start + key.size()));
  std::uint64_t number = 0;
  if (std::from_chars(rest.begin(), rest.end(), number).ec != std::errc{}) return std::nullopt;
  return static_cast<double>(number);
}

std::chrono::nanoseconds cpu_time() noexcept {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

// Affinity is each thread's own. OpenMP, if told to bind threads, pins the first one before it has started
// any other. What the process may use is then what its parent could.
int cores_of_any_thread() {
  cpu_set_t all{};
  const auto add = [&](pid_t thread) {
    cpu_set_t own{};
    if (sched_getaffinity(thread, sizeof own, &own) == 0) CPU_OR(&all, &all, &own);
  };
  add(getpid());
  std::error_code error;
  for (fs::directory_iterator task{"/proc/self/task", error}; task != fs::directory_iterator{};
       task.increment(error))
    add(std::stoi(task->path().filename()));
  const auto binds = [](const char* name) {
    return !core::variable(name).empty() && core::lower_case(core::variable(name)) != "false";
  };
  if (CPU_COUNT(&all) == 1 &&
      std::ranges::any_of(std::array{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"},
                          binds))
    add(getppid());
  return CPU_COUNT(&all) != 0 ? CPU_COUNT(&all) : CPU_SETSIZE;
}

}  // namespace

// A line is "0::/path" in version 2, and "4:cpu,cpuacct:/path" in version 1.
ProcessUsage::ProcessUsage(fs::path root)
    : root_{std::move(root)}, last_read_{std::chrono::steady_clock::now()}, last_cpu_time_{cpu_time()} {
  const fs::path mounts = root_ / "sys/fs/cgroup";
  for (const std::string& line : core::split_list(contents_of(root_ / "proc/self/cgroup"), '\n')) {
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    if (second == std::string::npos) continue;
    const std::vector<std::string> controllers = core::split_list(line.substr(first, second - first));
    for (const auto& [name, groups] :
         {std::pair{"memory", &memory_groups_}, std::pair{"cpu", &cpu_groups_}}) {
      if (controllers.empty()) add_groups(mounts, line.substr(second + 1), true, *groups);
      if (std::ranges::count(controllers, name) != 0)
        add_groups(mounts / name, line.substr(second + 1), false, *groups);
    }
  }
}

// Up to the top, since any of them may set the limit. In a container the top is often its own group, and
// the folders under it are not there.
void ProcessUsage::add_groups(const fs::path& mount, fs::path path, bool is_version_2,
                              std::vector<Group>& groups) {
  for (path = path.relative_path();; path = path.parent_path()) {
    groups.push_back({mount / path, is_version_2});
    if (path.empty()) return;
  }
}

machine::Process ProcessUsage::read() {
  const auto now = std::chrono::steady_clock::now();
  const std::chrono::duration<double> elapsed = now - std::exchange(last_read_, now);
  const std::chrono::nanoseconds used = cpu_time();
  const double cores = (used - std::exchange(last_cpu_time_, used)) / elapsed;
  machine::Process usage{.cpu_cores = cores, .cpu_utilization = std::min(cores / allowed_cores(), 1.0)};
  read_memory(usage);
  return usage;
}

double ProcessUsage::allowed_cores() const {
  double cores = cores_of_any_thread();
  for (const auto& [folder, is_version_2] : cpu_groups_) {
    const std::string limit = contents_of(folder / (is_version_2 ? "cpu.max" : "cpu.cfs_quota_us"));
    const std::optional<double> quota = number_in(limit);
    if (!quota) continue;
    const std::optional<double> period = number_in(is_version_2 ? limit.substr(limit.find(' ') + 1)
                                                                : contents_of(folder / "cpu.cfs_period_us"));
    if (period > 0.0 && *quota > 0) cores = std::min(cores, *quota / *period);
  }
  return cores;
}

// A group is killed for all that its processes use, less the cache that can be dropped. Of the groups with
// a limit, the fullest counts. With none, it is this process's share of the machine.
void ProcessUsage::read_memory(machine::Process& usage) const {
  constexpr double kibibyte = 1024;
  const std::optional<double> resident = number_in(contents_of(root_ / "proc/self/status"), "VmRSS:");
  const std::optional<double> machine = number_in(contents_of(root_ / "proc/meminfo"), "MemTotal:");
  if (!resident || !machine) return;
  usage.resident_bytes = *resident * kibibyte;
  double fullest = *resident / *machine;
  for (const auto& [folder, is_version_2] : memory_groups_) {
    const auto limit =
        number_in(contents_of(folder / (is_version_2 ? "memory.max" : "memory.limit_in_bytes")));
    if (!limit || *limit == 0 || *limit > *machine * kibibyte) continue;
    const auto used =
        number_in(contents_of(folder / (is_version_2 ? "memory.current" : "memory.usage_in_bytes")));
    const auto cache = number_in(contents_of(folder / "memory.stat"),
                                 is_version_2 ? "inactive_file " : "total_inactive_file ");
    fullest = std::max(fullest, (used.value_or(0) - cache.value_or(0)) / *limit);
  }
  usage.memory_usage = fullest;
}

}  // namespace ringtap::sampling
