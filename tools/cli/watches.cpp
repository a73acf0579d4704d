#include "cli/watches.hpp"

#include <iostream>

#include "config/properties.hpp"
#include "core/text.hpp"
#include "core/thread.hpp"

namespace ringtap::cli {

void say(const std::string& sentence) { std::cerr << "ringtap: " + sentence + '\n'; }

void attempt(const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    say(core::printable(error.what()));
  }
}

bool RunDirectory::is_earlier(const Properties& process) const {
  return earlier.contains(std::string{config::text_of(process, config::key::stream)});
}

recording::StoredRun RunDirectory::open() const {
  recording::StoredRun run = recording::open_run(path, shm_folder);
  std::erase_if(run.streams, [&](const auto& stream) { return is_earlier(stream.properties); });
  return run;
}

// If a poll throws, the poster's lock is free, and the ranks post for themselves.
NewsThread::NewsThread(std::function<std::unique_ptr<Poster>()> make_poster, Poll poll,
                       std::function<bool()> is_within_line) {
  const auto run = [make_poster = std::move(make_poster), poll = std::move(poll),
                    is_within_line = std::move(is_within_line), has_ended = end_.get_future().share()] {
    const std::unique_ptr<Poster> poster = make_poster();
    poster->post({});
    for (bool is_last = false; !is_last;) {
      is_last = has_ended.wait_for(between_polls) == std::future_status::ready;
      const std::vector<Anomaly> news = poll(is_last);
      poster->post(news);
      std::string lines;
      for (const Anomaly& each : news)
        lines += each.severity >= Severity::medium ? "ringtap: " + lines_of(each) : "";
      if (!lines.empty()) std::cerr << (is_within_line() ? "\n" : "") + lines;
    }
  };
  thread_ = core::start_thread("ringtap-follow", [run] { attempt(run); });
}

NewsThread::~NewsThread() {
  end_.set_value();
  thread_.join();
}

NewsThread::Poll poll_of_ranks(const RunDirectory& directory) {
  static const AnalyzeOptions defaults;
  const auto is_wanted = [&directory](const Properties& process) {
    return process.contains(config::key::rank) && !directory.is_earlier(process);
  };
  const std::shared_ptr<job::Following> job = job::follow_recording(directory.path, defaults, {}, is_wanted);
  return [job](bool is_last) { return job->poll(job::Following::Clock::now(), is_last); };
}

WatchedOutput::WatchedOutput(const Options& options, const RunDirectory& directory)
    : directory_{directory},
      clocks_apart_{std::chrono::system_clock::now().time_since_epoch() -
                    std::chrono::steady_clock::now().time_since_epoch()},
      watch_{std::in_place, options} {}

std::int64_t WatchedOutput::now() const noexcept {
  return (std::chrono::steady_clock::now().time_since_epoch() + clocks_apart_).count();
}

void WatchedOutput::add(std::size_t channel, std::string_view bytes) noexcept {
  const std::lock_guard lock{mutex_};
  try {
    if (watch_) watch_->add(channel, bytes, now());
  } catch (const std::exception& error) {
    watch_.reset();
    say("the output is no longer watched: " + core::printable(error.what()));
  }
}

// Such a process has a spool before it emits anything, and so before it can print what it emitted.
std::vector<Anomaly> WatchedOutput::poll(bool is_last) {
  std::unique_lock lock{mutex_};
  if (!watch_) return {};
  if (is_last) report_ = watch_->finish(now());
  std::vector<Anomaly> news = watch_->poll(now());
  if (is_last) watch_.reset();
  lock.unlock();  // a slow disk must not hold up the output

  const recording::StoredRun run = directory_.open();
  const auto is_earlier = [&](const std::filesystem::path& spool) {
    return std::ranges::any_of(directory_.earlier,
                               [&](const std::string& stream) { return spool.native().ends_with(stream); });
  };
  if (run.streams.empty() && std::ranges::all_of(run.live_spools, is_earlier)) return news;
  lock.lock();
  watch_.reset();
  report_ = {};
  return {};
}

}  // namespace ringtap::cli
