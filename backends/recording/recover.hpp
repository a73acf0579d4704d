// Completing the recordings of dead processes from what they left in shared memory.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ringtap::recording {

struct Recovery {
  std::vector<std::string> done;      // a sentence for each process
  std::vector<std::string> failures;  // likewise; their memory is kept
  std::size_t still_running = 0;
};

// Throws as open_run() does.
Recovery recover(const std::filesystem::path& directory, const std::filesystem::path& shm_folder);

}  // namespace ringtap::recording
