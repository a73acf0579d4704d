// Finding the streams of a run, and what has become of their processes.
#pragma once

#include <filesystem>
#include <vector>

#include "recording/format.hpp"

namespace ringtap::recording {

struct StoredSegment {
  std::filesystem::path path;
  std::uint64_t number = 0;
  std::uint64_t size = 0;  // when it was listed: a reader stops there, so that it comes to an end
};

enum class SpoolState : std::uint8_t { none, alive, dead };

struct StoredStream {
  Properties properties;  // of its first segment that has any. There is always key::stream.
  std::vector<StoredSegment> segments;
  SpoolState spool = SpoolState::none;
  std::filesystem::path spool_path{};
};

struct StoredRun {
  std::vector<StoredStream> streams;  // the earliest first
  // Of processes that have died, also before they wrote anything; and of those that live.
  std::vector<std::filesystem::path> dead_spools;
  std::vector<std::filesystem::path> live_spools;
};

// Whether `path` is a directory or a segment, and not some other file.
bool is_recording(const std::filesystem::path& path);

// Those that are in a directory, sorted; or the one that `path` is.
std::vector<std::filesystem::path> segment_files(const std::filesystem::path& path);

// Brings its spool's state, and the size of its last segment, up to date.
void refresh(StoredStream& stream);

// `path` is a directory, which need not exist yet, or one segment. Spools are looked for where the streams
// say they are, and in `shm_folder`. Throws FormatError for a newer format, and std::runtime_error for what
// cannot be opened.
StoredRun open_run(const std::filesystem::path& path, const std::filesystem::path& shm_folder);

}  // namespace ringtap::recording
