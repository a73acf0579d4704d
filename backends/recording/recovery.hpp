// Finding what dead processes have left in shared memory, and completing their recordings from it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

namespace ringtap::recording {

// The spools in `folder` that the current user, or `owner`, has made. None if there is no such folder.
std::vector<std::filesystem::path> list_spools(const std::filesystem::path& folder, uid_t owner);

// For a process that records into `directory`: recovers the dead processes that recorded there too, unless
// another process is doing so. Returns false if one of them could not be recovered.
bool recover_for_directory(const std::filesystem::path& folder, const std::string& directory);

struct LeftoverBounds {
  std::chrono::seconds age = std::chrono::hours{24};
  std::uint64_t bytes = std::uint64_t{256} << 20U;  // of all together; or an eighth of the file system
  // Until then none is freed unrecovered: its directory may be in another container, which is restarting.
  std::chrono::seconds grace = std::chrono::minutes{10};
};

// Frees the current user's leftovers that are past the bounds, the oldest first. Each is folded into its
// recording if that is still where it was. Returns the directories whose last events were lost.
std::vector<std::string> sweep(const std::filesystem::path& folder, const LeftoverBounds& bounds = {});

struct Recovery {
  std::vector<std::string> done;      // a sentence for each process
  std::vector<std::string> failures;  // likewise; their memory is kept
  std::size_t still_running = 0;
};

// Completes the recordings of all dead processes of a run. Throws as open_run() does.
Recovery recover(const std::filesystem::path& directory, const std::filesystem::path& shm_folder);

}  // namespace ringtap::recording
