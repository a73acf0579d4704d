#include "recording/recover.hpp"

#include <algorithm>
#include <thread>

#include "core/format.hpp"
#include "core/text.hpp"
#include "recording/leftover.hpp"
#include "recording/run_directory.hpp"

namespace ringtap::recording {
namespace {

constexpr std::chrono::milliseconds interval{10};

// `kill -9` returns before the process has released its spool, so those that seem alive get a moment to exit.
void wait_for_exits(const std::vector<std::filesystem::path>& spools) {
  constexpr int attempts = 25;
  const auto is_alive = [](const std::filesystem::path& path) {
    const auto leftover = Leftover::open(path);
    return leftover && leftover->is_alive();
  };
  for (int attempt = 0; attempt != attempts && std::ranges::any_of(spools, is_alive); ++attempt)
    std::this_thread::sleep_for(interval);
}

// Returns false if another has recovered it meanwhile.
bool wait_to_claim(const Leftover& leftover) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
  for (; !leftover.claim(); std::this_thread::sleep_for(interval)) {
    if (leftover.is_freed()) return false;
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error{"another process has been recovering it for a minute"};
  }
  return true;
}

}  // namespace

Recovery recover(const std::filesystem::path& directory, const std::filesystem::path& shm_folder) {
  StoredRun run = open_run(directory, shm_folder);
  wait_for_exits(run.live_spools);
  std::vector<std::filesystem::path> spools = std::move(run.dead_spools);
  spools.insert(spools.end(), run.live_spools.begin(), run.live_spools.end());

  Recovery recovery;
  for (const std::filesystem::path& path : spools) {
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
