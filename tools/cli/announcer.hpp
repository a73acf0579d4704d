// Telling a job's news as it comes: on a terminal, and to the webhook, once for the job.
#pragma once

#include <ostream>

#include <ringtap/options.hpp>

#include "sinks/sink_thread.hpp"
#include "sinks/webhook/posting_lock.hpp"

namespace ringtap::cli {

inline constexpr std::chrono::milliseconds between_polls{500};

// A line for the anomaly, or for its end, and one for each piece of evidence.
std::string lines_of(const Anomaly& news);

// Several may follow one job, as when each node has a `ringtap run`. The one with the lock posts.
class Poster {
 public:
  enum class For : std::uint8_t { ranks, all_processes };

  // With no URL in `options` it does nothing. `path` is what is followed.
  Poster(const Options& options, const std::filesystem::path& path, const std::string& program, For whom);
  ~Poster();  // waits for what is still to be posted
  Poster(const Poster&) = delete;
  Poster& operator=(const Poster&) = delete;

  // Call it after each poll, even with no news.
  void post(const std::vector<Anomaly>& news);

 private:
  core::Catalogue catalogue_;
  std::vector<sinks::PostingLock> locks_;
  std::optional<sinks::SinkThread> thread_;
};

}  // namespace ringtap::cli
