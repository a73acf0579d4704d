#include "cli/announcer.hpp"

#include <ringtap/monitor.hpp>

#include "config/properties.hpp"
#include "core/diagnostics.hpp"
#include "sinks/webhook/webhook.hpp"

namespace ringtap::cli {

std::string lines_of(const Anomaly& news) {
  if (news.ended) return "resolved: " + news.message + '\n';
  std::string lines = std::string{to_string(news.severity)}.append(" ").append(to_string(news.kind));
  lines.append(": ").append(news.message) += '\n';
  for (const Evidence& evidence : news.evidence) lines.append("  - ").append(evidence.text) += '\n';
  return lines;
}

Poster::Poster(const Options& options, const std::filesystem::path& path, const std::string& program,
               For whom) {
  if (options.webhook.url.empty()) return;
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    locks_.emplace_back(path, options.webhook, true);
    if (whom == For::all_processes) locks_.emplace_back(path, options.webhook, false);
  }
  Properties job = config::describe_process(options);
  job[config::key::program] = program;
  job.erase(config::key::rank);  // under srun, this process has one too
  thread_.emplace(sinks::make_webhook(options), std::move(job), catalogue_);
}

Poster::~Poster() {
  if (!thread_) return;
  const auto deadline = sinks::Clock::now() + Monitor::default_timeout;
  thread_->stop(deadline);
  thread_->finish();
  thread_->ask().wait_until(deadline);
  core::wait_for_warnings(deadline);
}

void Poster::post(const std::vector<Anomaly>& news) {
  if (!thread_) return;
  std::vector<bool> holds;
  holds.reserve(locks_.size());
  for (sinks::PostingLock& lock : locks_) holds.push_back(lock.try_to_hold());
  for (const Anomaly& each : news) {
    const bool is_of_ranks = each.incident || each.labels.contains(config::key::rank);
    if (holds.empty() || (is_of_ranks ? holds.front() : holds.back()))
      thread_->take(each, each.ended ? sinks::Topic::recoveries : sinks::Topic::anomalies);
  }
  if (!news.empty()) thread_->wake();
  core::write_warnings();
}

}  // namespace ringtap::cli
