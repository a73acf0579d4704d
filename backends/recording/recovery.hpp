// Finding what dead processes have left in shared memory, and deciding what becomes of it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

namespace ringtap::recording {

// The spools in `folder` that the current user, or `owner`, has made. None if there is no such folder.
std::vector<std::filesystem::path> list_spools(const std::filesystem::path& folder, uid_t owner);

// For a process that records into `directory`: folds in the dead that did too, unless another is at it.
// Returns false if one of them could not be.
bool recover_in_passing(const std::filesystem::path& folder, const std::string& directory);

struct LeftoverBounds {
  std::chrono::seconds age = std::chrono::hours{24};
  std::uint64_t bytes = std::uint64_t{256} << 20U;  // of all together; or an eighth of the file system
  // Until then none is freed unrecovered: its directory may be in another container, which is restarting.
  std::chrono::seconds grace = std::chrono::minutes{10};
};

// Frees the current user's leftovers that are past the bounds, the oldest first. Each is folded into its
// recording if that is still where it was. Returns the directories whose last events were lost.
std::vector<std::string> sweep(const std::filesystem::path& folder, const LeftoverBounds& bounds = {});

}  // namespace ringtap::recording
