#include "recording/recovery.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "core/format.hpp"
#include "core/text.hpp"
#include "recording/leftover.hpp"
#include "recording/run_directory.hpp"
#include "recording/spool.hpp"

namespace ringtap::recording {
namespace {

namespace fs = std::filesystem;

// A process locks its spool just after it creates it, and until then the spool looks dead.
constexpr std::chrono::minutes time_to_make{1};

Time last_change(const File& file) { return Time{std::chrono::seconds{file.status().st_mtime}}; }

struct DeadSpool {
  fs::path path;
  Time time;
  std::uint64_t bytes;
};

// Nothing if the spool has gone, or its process is alive or may still be creating it.
std::optional<DeadSpool> examine(const fs::path& path, Time now) {
  constexpr std::uint64_t stat_block_bytes = 512;
  const auto leftover = Leftover::open(path);
  if (!leftover || leftover->is_alive()) return std::nullopt;
  DeadSpool spool{path, last_change(leftover->file()),
                  static_cast<std::uint64_t>(leftover->file().status().st_blocks) * stat_block_bytes};
  if (!SpoolReader::is_made(leftover->file())) {
    if (now - spool.time < time_to_make) return std::nullopt;
    spool.time = {};
  } else {
    try {
      // Stores to a mapping do not update the file's own time.
      spool.time = leftover->reader().last_tick_time();
    } catch (const FormatError&) {
    }
  }
  return spool;
}

// Returns whether it is freed. If its events are lost with it, it adds their directory to `lost`.
bool recover_or_free(const fs::path& path, bool may_lose_events, std::vector<std::string>& lost) {
  const auto leftover = Leftover::open(path);
  if (!leftover || leftover->is_alive() || !leftover->claim()) return true;
  std::string directory = "an unknown directory";
  try {
    directory = text_of(leftover->reader().properties(), key::directory);
    if (fs::is_directory(directory) && leftover->belongs_in(directory)) {
      leftover->fold_into(directory);
      return true;
    }
  } catch (const std::runtime_error&) {
  }
  if (!may_lose_events) return false;
  if (SpoolReader::is_made(leftover->file())) lost.push_back(directory);
  leftover->free();
  return true;
}

constexpr std::chrono::milliseconds poll_interval{10};

// `kill -9` returns before the process has released its spool, so those that seem alive get a moment to exit.
void wait_for_exits(const std::vector<fs::path>& spools) {
  constexpr int attempts = 25;
  const auto is_alive = [](const fs::path& path) {
    const auto leftover = Leftover::open(path);
    return leftover && leftover->is_alive();
  };
  for (int attempt = 0; attempt != attempts && std::ranges::any_of(spools, is_alive); ++attempt)
    std::this_thread::sleep_for(poll_interval);
}

// Returns false if another has recovered it meanwhile.
bool wait_to_claim(const Leftover& leftover) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
  for (; !leftover.claim(); std::this_thread::sleep_for(poll_interval)) {
    if (leftover.is_freed()) return false;
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error{"another process has been recovering it for a minute"};
  }
  return true;
}

}  // namespace

std::vector<fs::path> list_spools(const fs::path& folder, uid_t owner) {
  const std::size_t name_bytes = spool_prefix_for("").size() + config::to_hex(0).size();
  std::vector<fs::path> spools;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, ignored}) {
    const std::string name = entry.path().filename();
    struct stat status {};
    if (name.size() == name_bytes && name.starts_with(spool_prefix) &&
        name.find_first_not_of("0123456789abcdef-", spool_prefix.size()) == std::string::npos &&
        lstat(entry.path().c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        (status.st_uid == geteuid() || status.st_uid == owner))
      spools.push_back(entry.path());
  }
  return spools;
}

bool recover_for_directory(const fs::path& folder, const std::string& directory) {
  const std::string prefix = spool_prefix_for(directory);
  bool recovered_all = true;
  for (const fs::path& path : list_spools(folder, geteuid())) {
    if (!path.filename().native().starts_with(prefix)) continue;
    try {
      const auto leftover = Leftover::open(path);
      // In this order: a spool that is made and then found unlocked is dead for good.
      if (!leftover || !SpoolReader::is_made(leftover->file()) || leftover->is_alive()) continue;
      if (!leftover->belongs_in(directory)) {
        recovered_all = false;
      } else if (leftover->claim()) {
        leftover->fold_into(directory);
      }
    } catch (const std::runtime_error&) {
      recovered_all = false;
    }
  }
  return recovered_all;
}

std::vector<std::string> sweep(const fs::path& folder, const LeftoverBounds& bounds) {
  const Time now = std::chrono::system_clock::now();
  std::vector<DeadSpool> spools;
  std::uint64_t total = 0;
  for (const fs::path& path : list_spools(folder, geteuid())) {
    if (const auto spool = examine(path, now)) total += spools.emplace_back(*spool).bytes;
  }
  if (spools.empty()) return {};
  std::ranges::sort(spools, {}, &DeadSpool::time);

  const std::uint64_t capacity = fs::space(folder).capacity;  // 0: it has no limit
  const std::uint64_t allowed = capacity != 0 ? std::min(bounds.bytes, capacity / 8) : bounds.bytes;
  std::vector<std::string> lost;
  for (const DeadSpool& spool : spools) {
    if (total <= allowed && now - spool.time < bounds.age) break;
    if (recover_or_free(spool.path, now - spool.time >= bounds.grace, lost)) total -= spool.bytes;
  }
  return lost;
}

Recovery recover(const fs::path& directory, const fs::path& shm_folder) {
  StoredRun run = open_run(directory, shm_folder);
  wait_for_exits(run.live_spools);
  std::vector<fs::path> spools = std::move(run.dead_spools);
  spools.insert(spools.end(), run.live_spools.begin(), run.live_spools.end());

  Recovery recovery;
  for (const fs::path& path : spools) {
    try {
      const auto leftover = Leftover::open(path);
      if (leftover && leftover->is_alive()) {
        ++recovery.still_running;
      } else if (leftover && wait_to_claim(*leftover)) {
        if (leftover->was_copied_to(directory)) {
          throw std::runtime_error{"this is a copy, and it can be recovered only once: recover " +
                                   leftover->reader().properties().at(config::key::directory)};
        }
        const std::uint64_t events = leftover->fold_into(directory);
        recovery.done.push_back("recovered " + core::count_of(events, "event", "events") + " of " +
                                config::process_name(leftover->reader().properties()));
      }
    } catch (const std::runtime_error& error) {
      recovery.failures.push_back("cannot recover " + core::printable(path.native()) +
                                  ", which is kept: " + core::printable(error.what()));
    }
  }
  return recovery;
}

}  // namespace ringtap::recording
