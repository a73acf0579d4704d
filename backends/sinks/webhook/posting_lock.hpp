// Who posts a job's alarms to a webhook. A follower of the job does, for as long as it holds this lock, and
// the processes then leave it to that. If it dies, they post for themselves again.
#pragma once

#include <fcntl.h>

#include <system_error>

#include <ringtap/options.hpp>

#include "core/file.hpp"

namespace ringtap::sinks {

// A byte of a file in the run's directory, which stands for one URL and one least severity, and
// for the ranks or for all other processes.
class PostingLock {
 public:
  static constexpr const char* file_name = ".ringtap-webhook.lock";

  PostingLock(const std::filesystem::path& directory, const WebhookOptions& webhook, bool is_for_ranks)
      : path_{directory / file_name},
        byte_{static_cast<off_t>((std::hash<std::string>{}(webhook.url) >> 40U << 3U) +
                                 (is_for_ranks ? 4 : 0) + static_cast<std::size_t>(webhook.least_severity))} {
  }

  // Returns whether this one holds it now. Where no lock can be had, as in a directory that is read-only,
  // nobody else holds one either.
  bool try_to_hold() try {
    if (!file_) file_.emplace(path_, O_RDWR | O_CREAT | O_NOFOLLOW);
    return file_->try_lock(byte_);
  } catch (const std::system_error&) {
    return true;
  }

  bool is_held_elsewhere() const try {
    const auto file = core::File::if_exists(path_, O_RDONLY | O_NOFOLLOW);
    return file && file->is_locked_elsewhere(byte_);
  } catch (const std::system_error&) {
    return false;
  }

 private:
  std::filesystem::path path_;
  off_t byte_;
  std::optional<core::File> file_;
};

}  // namespace ringtap::sinks
