#include "domains/answer_watch.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "explain/verdict_wording.hpp"

namespace ringtap::domains {
namespace {

using detect::seconds_between;

constexpr std::uint64_t steady_requests = 50;   // the first ones load, compile and tune
constexpr double wait_memory_seconds = 86'400;  // in which the longest waits fade

// Other requests are witnesses that a lone silence lacks, so these are shares of Options::stall_floor.
constexpr double freeze_floor = 0.125;
constexpr double hang_floor = 0.5;

constexpr double silences_per_freeze = 5;  // times the longest that has ended
constexpr std::uint64_t fewest_unanswered = 8;
constexpr double waits_per_hang = 4;  // likewise
constexpr std::uint64_t fewest_overtakers = 20;
constexpr std::size_t named_requests = 3;

}  // namespace

AnswerWatch::AnswerWatch(std::chrono::nanoseconds stall_floor) noexcept
    : floor_{core::seconds_of(stall_floor)} {}

void AnswerWatch::add_start(OpenRequest& request) noexcept {
  request.completed_before = completed_;
  has_arrivals_ = true;
}

void AnswerWatch::add_token(OpenRequest* request, std::int64_t time) noexcept {
  has_progress_ = true;
  if (request == nullptr) return;
  end_wait(*request, time);
  request->progressed = std::max(request->progressed, time);
  request->completed_before = completed_;
  request->has_token = true;
  request->is_hung = request->is_given_up = false;
}

void AnswerWatch::add_end(OpenRequest* request, explain::Outcome outcome, std::int64_t time) noexcept {
  cancelled_ += outcome == explain::Outcome::cancelled ? 1 : 0;
  if (outcome != explain::Outcome::completed) return;
  has_progress_ = true;
  ++completed_;
  if (request == nullptr) return;
  end_wait(*request, time);
  latest_served_ = std::max(latest_served_, request->started);
}

// A wait that raised an alarm doubles the patience at most: the watch adapts to long polls, and an hour's
// hang does not hide the next.
void AnswerWatch::end_wait(const OpenRequest& request, std::int64_t time) noexcept {
  const double wait = seconds_between(request.progressed, time);
  const bool was_fault = request.is_hung || freeze_.is_open();
  double& longest = longest_waits_[request.has_token ? 1 : 0];
  longest = std::max(longest, was_fault ? std::min(wait, hang_floor * floor_ / 2) : wait);
}

double AnswerWatch::patience(bool has_token) const noexcept {
  return std::max(hang_floor * floor_, waits_per_hang * longest_waits_[has_token ? 1 : 0]);
}

void AnswerWatch::close_second(std::int64_t time, std::span<OpenRequest* const> open,
                               const core::SeriesKey& key, const core::Catalogue& catalogue,
                               std::vector<explain::Fault>& faults) {
  if (floor_ == 0) return;
  if (const auto verdict = watch_freeze(time, open.size())) {
    explain::Fault& fault = faults.emplace_back(explain::fault_of(key, "freeze", *verdict, time, completed_));
    fault.trouble = explain::Trouble::congestion;
    if (!fault.is_over) explain::word_freeze(fault.anomaly, *verdict, open.size(), cancelled_);
    // The oldest may be the one that all wait for.
    const auto oldest = std::ranges::min_element(open, {}, [](const OpenRequest* request) {
      return std::pair{request->started, request->span};
    });
    if (!fault.is_over && oldest != open.end() && !(*oldest)->id.empty()) {
      const double age = seconds_between((*oldest)->started, time);
      fault.anomaly.evidence.push_back(
          explain::request_evidence((*oldest)->id, catalogue.tags((*oldest)->tags),
                                    "is the oldest, at " + core::format_seconds(age), age));
    }
  }

  std::vector<const OpenRequest*> hung;
  const auto verdict = watch_hangs(time, open, hung);
  if (!verdict) return;
  explain::Fault& fault = faults.emplace_back(explain::fault_of(key, "hang", *verdict, time, completed_));
  fault.trouble = explain::Trouble::few;
  if (fault.is_over) return;
  const OpenRequest& first = *hung.front();
  explain::word_hang(fault.anomaly, *verdict, first.id, first.has_token, hung.size() - 1,
                     completed_ - first.completed_before);
  for (const OpenRequest* request : std::span{hung}.first(std::min(hung.size(), named_requests))) {
    const double wait = seconds_between(request->progressed, time);
    fault.anomaly.evidence.push_back(explain::request_evidence(
        request->id, catalogue.tags(request->tags), "has waited for " + core::format_seconds(wait), wait));
  }
}

std::optional<detect::Verdict> AnswerWatch::watch_freeze(std::int64_t time, std::size_t waiting) noexcept {
  const double timeout = std::max(freeze_floor * floor_, silences_per_freeze * longest_silence_);
  const bool was_busy = std::exchange(has_arrivals_, false) || waiting != 0;
  if (std::exchange(has_progress_, false)) {
    constexpr double kept = 1 - 1 / wait_memory_seconds;
    longest_silence_ =
        std::max(kept * longest_silence_, std::min(silent_seconds_, timeout / silences_per_freeze * 2));
    for (double& longest : longest_waits_) longest *= kept;
    silent_seconds_ = 0;
    cancelled_ = 0;
    return freeze_.is_open() ? std::optional{freeze_.end(detect::Verdict::over)} : std::nullopt;
  }
  silent_seconds_ += was_busy && time > excused_until_ ? 1 : 0;
  if (completed_ < steady_requests || silent_seconds_ < timeout || waiting + cancelled_ < fewest_unanswered)
    return std::nullopt;
  return freeze_.add({detect::Verdict::found, detect::harm_of(Severity::critical), timeout, silent_seconds_,
                      0, time - static_cast<std::int64_t>(silent_seconds_) * detect::one_second});
}

// One that only waits its turn in a queue has not been overtaken.
std::optional<detect::Verdict> AnswerWatch::watch_hangs(std::int64_t time, std::span<OpenRequest* const> open,
                                                        std::vector<const OpenRequest*>& hung) {
  for (OpenRequest* request : open) {
    request->is_hung =
        request->is_hung ||
        (completed_ >= steady_requests && completed_ - request->completed_before >= fewest_overtakers &&
         seconds_between(request->progressed, time) > patience(request->has_token) &&
         latest_served_ - request->progressed > time - latest_served_);
    if (request->is_hung) hung.push_back(request);
  }
  if (hang_.is_old(time)) {
    for (OpenRequest* request : open) request->is_given_up = request->is_hung;
    return hang_.end(detect::Verdict::now_usual);
  }
  if (hung.empty()) return hang_.is_open() ? std::optional{hang_.end(detect::Verdict::over)} : std::nullopt;
  std::ranges::sort(hung, {}, [](const OpenRequest* request) {
    return std::pair{request->progressed, request->span};
  });
  const OpenRequest& first = *hung.front();
  return hang_.add({detect::Verdict::found, static_cast<double>(hung.size()),
                    longest_waits_[first.has_token ? 1 : 0], seconds_between(first.progressed, time), 0,
                    std::max(first.progressed, time - detect::Lifecycle::longest / 2)});
}

}  // namespace ringtap::domains
