#include "analysis/stall.hpp"

#include <algorithm>

#include "core/format.hpp"

namespace ringtap::analysis {
namespace {

constexpr std::uint64_t steady_pieces = 10;       // the first steps compile, tune and load
constexpr std::uint64_t stretch_pieces = 32'768;  // longer than from one evaluation to the next
constexpr std::int64_t gaps_per_stall = 5;

// Other events may come from an evaluation, but also from a thread of metrics beside a hung loop. So while
// they come, the timeout is this many times as long, and still finite.
constexpr std::int64_t timeouts_while_active = 5;

constexpr std::int64_t least_silence = 1'000'000'000;  // that is worth a look

// Keeps the timeout from overflowing.
constexpr std::int64_t longest_gap = std::chrono::nanoseconds{std::chrono::days{30}}.count();

double in_seconds(std::int64_t nanoseconds) noexcept { return static_cast<double>(nanoseconds) / 1e9; }

}  // namespace

void StallWatch::advance(std::int64_t time, Work work) noexcept {
  if (++pieces_ % stretch_pieces == 0) longest_gaps_ = {0, longest_gaps_[0]};
  if (last_work_) {
    // A gap that raised an alarm counts as at most two timeouts: the watch adapts to a long evaluation, and
    // an hour's hang does not make the timeout five hours.
    const std::int64_t gap =
        std::min({silence(*last_work_, time), has_raised_ ? 2 * timeout() : longest_gap, longest_gap});
    longest_gaps_[0] = std::max(longest_gaps_[0], gap);
  }
  last_work_ = time;
  work_ = work;
  has_raised_ = false;
}

void StallWatch::keep_alive(std::int64_t time) noexcept {
  if (!last_work_) return;
  last_work_ = std::max(*last_work_, time);
  has_raised_ = false;
}

void StallWatch::excuse(core::Pause pause) noexcept {
  if (last_work_) last_work_ = std::max(*last_work_, pause_.end - silence(*last_work_, pause_.end));
  pause_ = pause;
}

std::int64_t StallWatch::silence(std::int64_t from, std::int64_t to) const noexcept {
  return to - from - std::max<std::int64_t>(std::min(to, pause_.end) - std::max(from, pause_.start), 0);
}

std::int64_t StallWatch::timeout() const noexcept {
  return std::max(floor_, gaps_per_stall * std::max(longest_gaps_[0], longest_gaps_[1]));
}

bool StallWatch::is_due(std::int64_t now, std::int64_t last_event) const noexcept {
  if (floor_ == 0 || !last_work_ || has_raised_ || pieces_ < steady_pieces) return false;
  const bool is_all_silent = silence(last_event, now) > timeout();
  return silence(*last_work_, now) > (is_all_silent ? 1 : timeouts_while_active) * timeout();
}

bool StallWatch::is_silent(std::int64_t now) const noexcept {
  if (floor_ == 0 || !last_work_ || pieces_ < steady_pieces) return false;
  const std::int64_t unusual = gaps_per_stall * std::max(longest_gaps_[0], longest_gaps_[1]);
  return silence(*last_work_, now) > std::min(timeout() / 2, std::max(unusual, least_silence));
}

Anomaly StallWatch::raise(std::int64_t now, const core::Catalogue& catalogue) {
  has_raised_ = true;

  Anomaly anomaly;
  anomaly.series = event_;
  if (work_.experiment != 0) anomaly.labels.emplace("experiment", catalogue.experiment(work_.experiment));
  anomaly.kind = AnomalyKind::stall;
  anomaly.severity = Severity::critical;
  anomaly.row = pieces_ - 1;
  if (work_.step != unknown) anomaly.step = work_.step;
  anomaly.time = Time{std::chrono::nanoseconds{now}};
  anomaly.began = Time{std::chrono::nanoseconds{last_work_.value_or(now)}};
  anomaly.value = in_seconds(silence(last_work_.value_or(now), now));
  anomaly.expected = {0, in_seconds(timeout())};
  anomaly.confidence = 1;
  anomaly.message =
      core::display_name(anomaly.series, anomaly.labels) + " has been silent for " +
      core::format_seconds(anomaly.value) +
      (anomaly.step ? " since step " + std::to_string(work_.step) : "") + " (its longest recent gap was " +
      core::format_seconds(in_seconds(std::max(longest_gaps_[0], longest_gaps_[1]))) + "). " + advice_;
  return anomaly;
}

}  // namespace ringtap::analysis
