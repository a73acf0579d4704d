#include "detect/recent_losses.hpp"

#include <cmath>

namespace ringtap::detect {
namespace {

// Of the best. An evaluation is the same each time, where batches differ.
constexpr double least_rare_rise = 0.03;
constexpr double high_rise = 0.25;
constexpr double sigma_per_median_bend = 1.4826 / 2.4495;  // for Gaussian noise; the divisor is sqrt(6)

constexpr std::size_t youngest_for_jumps = 12;
constexpr double least_jump = 0.2;  // of the level
constexpr double jump_sigmas = 20;

// Noise judged from this many points is taken to be twice what it seems.
constexpr double doubtful_points = 6;

}  // namespace

std::optional<Alarm> RecentLosses::add(double value, bool is_rare, double threshold) noexcept {
  std::shift_left(values_.begin(), values_.end(), 1);
  values_.back() = value;
  ++count_;
  if (incident_ends_at_) {
    if (std::ranges::any_of(
            scales_, [&](const Scale& scale) { return median_of_last(scale.points) > *incident_ends_at_; }))
      return std::nullopt;
    incident_ends_at_.reset();
  }
  for (Scale& scale : std::span{scales_}.subspan(is_rare ? 0 : 1)) {
    if (count_ < scale.points) break;
    const double median = median_of_last(scale.points);
    scale.best = std::min(scale.best, median);
    const double least = threshold * (is_rare ? least_rare_rise : high_rise) * std::abs(scale.best);
    if (count_ <= warm_up || median - scale.best <= least) continue;
    // Noise gets further from its minimum the more points it has.
    const double chances =
        std::sqrt(std::max(1.0, std::log(static_cast<double>(count_)) / std::log(double{memory})));
    const double allowed = std::max(least, threshold * scale.sigmas * chances * sigma());
    if (median - scale.best <= allowed) continue;

    incident_ends_at_ = scale.best + allowed / 4;
    const Severity severity =
        median - scale.best > high_rise * std::abs(scale.best) ? Severity::high : Severity::medium;
    return Alarm{0,    Finding::loss_drift, severity, {scale.best, scale.best + allowed},
                 0.75, scale.best,          median};
  }
  return std::nullopt;
}

std::optional<Alarm> RecentLosses::find_jump(double value, double threshold) const noexcept {
  if (count_ < youngest_for_jumps) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(std::span{values_}.last(3));
  if (value - high <= threshold * least_jump * std::abs(high) ||
      value - high <= threshold * jump_sigmas * sigma())
    return std::nullopt;
  return Alarm{0, Finding::loss_spike, Severity::critical, {low - 3 * sigma(), high + 3 * sigma()}, 1};
}

double RecentLosses::median_of_last(std::size_t points) const noexcept {
  std::array<double, memory> scratch = values_;
  return median_of(std::span{scratch}.last(std::min(points, count_)));
}

// From second differences, which a trend does not touch.
double RecentLosses::sigma() const noexcept {
  const std::size_t count = std::min(count_, memory) - 2;
  std::array<double, memory> bends;
  for (std::size_t i = 0, at = memory - 1; i != count; ++i, --at)
    bends[i] = std::abs(values_[at] - 2 * values_[at - 1] + values_[at - 2]);
  const double doubt = doubtful_points / static_cast<double>(count);
  return sigma_per_median_bend * median_of(std::span{bends}.first(count)) * (1 + doubt * doubt);
}

}  // namespace ringtap::detect
