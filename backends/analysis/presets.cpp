#include "analysis/presets.hpp"

#include <algorithm>

#include "analysis/series_names.hpp"
#include "detect/latency_detector.hpp"
#include "detect/loss_detector.hpp"
#include "detect/range_detector.hpp"
#include "detect/zscore_detector.hpp"

namespace ringtap::analysis {
namespace {

constexpr double default_z = 2;

// Such a series is a mixture of everything past a cap, and its range means nothing.
bool is_overflow(const core::SeriesKey& key) {
  return key.name.starts_with(core::other_name) ||
         std::ranges::any_of(key.labels, [](const auto& label) { return label.second == core::other_name; });
}

void add_bounds(const Limit& limit, std::optional<double> seconds_per_unit,
                std::vector<detect::Bound>& bounds) {
  const std::optional<double> seconds = seconds_in(limit.unit);
  const auto in_its_unit = [&](double bound) {
    return seconds && seconds != seconds_per_unit ? bound * *seconds / seconds_per_unit.value_or(1) : bound;
  };
  if (limit.above) bounds.push_back({in_its_unit(*limit.above), true, limit.quantile, limit.severity});
  if (limit.below) bounds.push_back({in_its_unit(*limit.below), false, limit.quantile, limit.severity});
}

}  // namespace

Watch choose_watch(const core::SeriesKey& key, const Declared& declared, const Options& options) {
  const SeriesName name{declared.alias.empty() ? key.name : declared.alias};
  Watch watch{.preset = declared.preset != Preset::automatic ? declared.preset : name.preset(declared.unit),
              .resolution = declared.resolution,
              .is_gradient_norm = name.is_gradient_norm(),
              .is_evaluation = name.is_evaluation()};
  for (const SeriesRule& rule : options.rules) {
    if (!covers(rule.series, key.name)) continue;
    if (rule.preset != Preset::automatic) watch.preset = rule.preset;
    if (rule.preset != Preset::automatic || rule.threshold) watch.threshold = rule.threshold;
    if (rule.ratio_limit) watch.ratio_limit = rule.ratio_limit;
  }
  for (const Limit& limit : options.limits) {
    if (covers(limit.series, key.name)) add_bounds(limit, name.seconds_per_unit(declared.unit), watch.bounds);
  }
  if (is_overflow(key)) watch.preset = Preset::none;
  return watch;
}

std::unique_ptr<detect::Detector> make_detector(const Watch& watch, const simd::Kernels& kernels,
                                                std::size_t window) {
  const double threshold = watch.threshold.value_or(watch.preset == Preset::zscore ? default_z : 1);
  switch (watch.preset) {
    case Preset::general: return std::make_unique<detect::RangeDetector>(kernels, threshold);
    case Preset::latency:
      return std::make_unique<detect::LatencyDetector>(
          detect::LatencySettings{threshold, watch.resolution, watch.is_gradient_norm});
    case Preset::loss: return std::make_unique<detect::LossDetector>(threshold);
    case Preset::zscore: return std::make_unique<detect::ZScoreDetector>(kernels, window, threshold);
    case Preset::automatic:
    case Preset::none: break;
  }
  return nullptr;
}

}  // namespace ringtap::analysis
