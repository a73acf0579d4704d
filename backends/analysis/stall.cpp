#include "analysis/stall.hpp"

#include <algorithm>
#include <utility>

#include "core/format.hpp"

namespace ringtap::analysis {
namespace {

constexpr std::uint64_t steady_pieces = 10;       // the first steps compile, tune and load
constexpr std::uint64_t stretch_pieces = 32'768;  // longer than from one evaluation to the next
constexpr std::int64_t gaps_per_stall = 5;

// An evaluation emits as it goes, but so does a thread of metrics beside a hung loop. So other events
// buy this many times the patience, and no more.
constexpr std::int64_t patience_while_alive = 5;

constexpr std::int64_t longest_gap =
    std::chrono::nanoseconds{std::chrono::days{30}}.count();  // and no overflow

double in_seconds(std::int64_t nanoseconds) noexcept { return static_cast<double>(nanoseconds) / 1e9; }

}  // namespace

void StallWatch::advance(std::int64_t time, const Work& work) noexcept {
  if (++pieces_ % stretch_pieces == 0) longest_gaps_ = {0, longest_gaps_[0]};
  if (last_work_) {
    // A long evaluation is learned from its first alarm, and an hour's hang does not blind us for five.
    const std::int64_t gap =
        std::min({time - *last_work_, has_told_ ? 2 * patience() : longest_gap, longest_gap});
    longest_gaps_[0] = std::max(longest_gaps_[0], gap);
  }
  last_work_ = time;
  work_ = work;
  has_told_ = false;
}

std::int64_t StallWatch::patience() const noexcept {
  return std::max(floor_, gaps_per_stall * std::max(longest_gaps_[0], longest_gaps_[1]));
}

bool StallWatch::is_due(std::int64_t now, std::int64_t last_event) const noexcept {
  if (floor_ == 0 || !last_work_ || has_told_ || pieces_ < steady_pieces) return false;
  const bool is_all_silent = now - last_event > patience();
  return now - *last_work_ > (is_all_silent ? 1 : patience_while_alive) * patience();
}

Anomaly StallWatch::raise(std::int64_t now, const core::Catalogue& catalogue) {
  has_told_ = true;

  Anomaly anomaly;
  anomaly.series = event_;
  if (work_.experiment != 0) anomaly.labels.emplace("experiment", catalogue.experiment(work_.experiment));
  anomaly.kind = AnomalyKind::stall;
  anomaly.severity = Severity::critical;
  anomaly.row = pieces_ - 1;
  if (work_.step != unknown) anomaly.step = work_.step;
  anomaly.time = Time{std::chrono::nanoseconds{now}};
  anomaly.value = in_seconds(now - last_work_.value_or(now));
  anomaly.expected = {0, in_seconds(patience())};
  anomaly.confidence = 1;
  anomaly.message =
      core::display_name(anomaly.series, anomaly.labels) + " has been silent for " +
      core::format_seconds(anomaly.value) +
      (anomaly.step ? " since step " + std::to_string(work_.step) : "") + " (its longest recent gap was " +
      core::format_seconds(in_seconds(std::max(longest_gaps_[0], longest_gaps_[1]))) + "). " + advice_;
  return anomaly;
}

}  // namespace ringtap::analysis
