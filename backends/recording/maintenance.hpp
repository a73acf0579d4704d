// The work of a recording's second thread: all that may take long, and that the writer must not wait for.
// It syncs what was written, recovers what dead processes have left, and keeps leftovers within bounds.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>

#include <ringtap/sink.hpp>

#include "recording/format.hpp"

namespace ringtap::recording {

class Maintenance final : public Sink {
 public:
  // A forked child leaves the leftovers of earlier runs to its parent.
  Maintenance(const Properties& properties, std::filesystem::path shm_folder, bool is_forked);

  // From any thread. Returns whether its thread is to be woken.
  bool note_write(std::uint64_t segment) noexcept;

  // Once, from any thread, which then wakes this one. The job runs after what dead processes left is
  // recovered.
  using Job = std::function<void(const Properties& process, const std::filesystem::path& shm_folder)>;
  void give(Job job) noexcept;

  // From any thread: whether this process has forked since the run began.
  bool has_children() const noexcept;

  std::chrono::nanoseconds poll() override;
  void close() override { poll(); }

 private:
  using Clock = std::chrono::steady_clock;

  void sync();
  void recover_leftovers();

  const Properties properties_;
  const std::string directory_;
  const std::string stream_;
  const std::filesystem::path shm_folder_;
  const unsigned earlier_children_;

  std::atomic<std::uint64_t> last_segment_{0};
  std::atomic<bool> is_dirty_{false};
  std::atomic<bool> has_job_{false};  // set after `job_`, which it hands over
  Job job_;

  std::uint64_t first_unsynced_ = 0;
  Clock::time_point next_sync_;
  bool must_sweep_;
  bool has_warned_of_disk_ = false;
  bool has_warned_of_leftovers_ = false;
};

}  // namespace ringtap::recording
