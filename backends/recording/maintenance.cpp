#include "recording/maintenance.hpp"

#include <fcntl.h>

#include "core/diagnostics.hpp"
#include "core/text.hpp"
#include "producer/runtime.hpp"
#include "recording/recovery.hpp"
#include "recording/stream_writer.hpp"

namespace ringtap::recording {
namespace {

constexpr std::chrono::milliseconds sync_interval{500};

// Nothing tells us of a child's end: its status, and SIGCHLD, are the host's.
constexpr std::chrono::seconds children_interval{1};

}  // namespace

Maintenance::Maintenance(const Properties& properties, std::filesystem::path shm_folder, bool is_forked)
    : Sink{{.name = "tidy", .anomalies = {}}, OwnDescriptors{}},
      properties_{properties},
      directory_{text_of(properties, key::directory)},
      stream_{text_of(properties, key::stream)},
      shm_folder_{std::move(shm_folder)},
      earlier_children_{core::Runtime::instance().children()},
      next_sync_{Clock::now() + sync_interval},
      must_sweep_{!is_forked} {}

bool Maintenance::note_write(std::uint64_t segment) noexcept {
  last_segment_.store(segment);
  return !is_dirty_.exchange(true);
}

void Maintenance::give(Job job) noexcept {
  job_ = std::move(job);
  has_job_.store(true);
}

bool Maintenance::has_children() const noexcept {
  return core::Runtime::instance().children() != earlier_children_;
}

std::chrono::nanoseconds Maintenance::poll() {
  try {
    recover_leftovers();
  } catch (const std::exception&) {  // the Spool tells of shared memory that fails
  }
  try {
    if (has_job_.exchange(false)) job_(properties_, shm_folder_);
    sync();
  } catch (const std::system_error& error) {
    if (!std::exchange(has_warned_of_disk_, true))
      core::warn("the disk has not taken all of the recording in " + core::quote(directory_) + " (" +
                 error.code().message() + "), so parts of it may be missing");
  } catch (const std::exception&) {  // out of memory
  }
  if (is_dirty_) return next_sync_ - Clock::now();
  return has_children() ? children_interval : until_woken;
}

void Maintenance::sync() {
  if (Clock::now() < next_sync_ || !is_dirty_.exchange(false)) return;
  next_sync_ = Clock::now() + sync_interval;
  const std::uint64_t last = last_segment_.load();
  for (std::uint64_t segment = std::exchange(first_unsynced_, last); segment <= last; ++segment) {
    if (const auto file = File::if_exists(segment_path(directory_, stream_, segment), O_WRONLY | O_NOFOLLOW))
      file->sync();
  }
}

void Maintenance::recover_leftovers() {
  const bool must_sweep = std::exchange(must_sweep_, false);
  if (!must_sweep && !has_children()) return;
  const bool recovered_all = recover_for_directory(shm_folder_, directory_);
  if (recovered_all && !must_sweep) return;
  for (const std::string& directory : sweep(shm_folder_)) {
    if (std::exchange(has_warned_of_leftovers_, true)) break;
    core::warn("the last events of a dead process were deleted from " + core::quote(shm_folder_.native()) +
               " to free it, as they could not be recovered into " + core::quote(directory));
  }
}

}  // namespace ringtap::recording
