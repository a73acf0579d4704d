// What `ringtap run` tells while its command runs: its ranks' incidents, or what its output shows.
#pragma once

#include <future>
#include <set>

#include "cli/announcer.hpp"
#include "job/following.hpp"
#include "job/output_watch.hpp"
#include "recording/run_directory.hpp"

namespace ringtap::cli {

// A line on standard error.
void say(const std::string& sentence);

// A fault of ours neither keeps the command from running nor changes its status.
void attempt(const std::function<void()>& step);

// Where the command's processes record, if they know of ringtap.
struct RunDirectory {
  std::filesystem::path path;
  std::filesystem::path shm_folder;
  std::set<std::string> earlier{};  // the streams that were there before

  bool is_earlier(const Properties& process) const;
  recording::StoredRun open() const;  // without those
};

// Polls on a thread of its own, and prints and posts the news.
class NewsThread {
 public:
  using Poll = std::function<std::vector<Anomaly>(bool is_last)>;

  // The poster is made on that thread. `is_within_line` tells whether a message needs a new line first.
  NewsThread(std::function<std::unique_ptr<Poster>()> make_poster, Poll poll,
             std::function<bool()> is_within_line);
  ~NewsThread();  // what is left is told first
  NewsThread(const NewsThread&) = delete;
  NewsThread& operator=(const NewsThread&) = delete;

 private:
  std::promise<void> end_;
  std::thread thread_;
};

// What the job's ranks find, and what only all of them together show. Any other process speaks for itself.
NewsThread::Poll poll_of_ranks(const RunDirectory& directory);

// The numbers in the command's output, until one of its processes turns out to record. Thread-safe.
class WatchedOutput {
 public:
  WatchedOutput(const Options& options, const RunDirectory& directory);

  void add(std::size_t channel, std::string_view bytes) noexcept;
  std::vector<Anomaly> poll(bool is_last);

  // After the last poll. It has no series if the output had none, or was not watched to its end.
  const Snapshot& report() const noexcept { return report_; }

 private:
  std::int64_t now() const noexcept;

  const RunDirectory& directory_;
  const std::chrono::nanoseconds clocks_apart_;  // so that a step of the wall clock is no silence
  std::mutex mutex_;
  std::optional<job::OutputWatch> watch_;
  Snapshot report_;
};

}  // namespace ringtap::cli
