#include "analysis/presets.hpp"

#include <algorithm>

#include "analysis/rules.hpp"
#include "detect/presets.hpp"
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
  const auto converted = [&](double bound) { return in_unit_of_series(bound, limit.unit, seconds_per_unit); };
  if (limit.above) bounds.push_back({converted(*limit.above), true, limit.quantile, limit.severity});
  if (limit.below) bounds.push_back({converted(*limit.below), false, limit.quantile, limit.severity});
}

// A preset alone keeps the role, if that is one of its own.
void apply(Preset preset, SeriesRole role, Watch& watch) noexcept {
  if (role != SeriesRole::automatic) {
    watch.role = role;
    watch.preset = preset_of(role);
    watch.certainty = Certainty::declared;
    watch.expects_progress = true;
  }
  if (preset == Preset::automatic) return;
  watch.preset = preset;
  if (!watch.has_role_detector() || (preset == preset_of(watch.role) && watch.certainty <= Certainty::named))
    return;
  if (preset != preset_of(watch.role)) watch.role = usual_role_of(preset);
  watch.certainty = Certainty::declared;
  watch.expects_progress = false;
}

}  // namespace

double in_unit_of_series(double bound, std::string_view unit,
                         std::optional<double> seconds_per_unit) noexcept {
  const std::optional<double> seconds = seconds_in(unit);
  return seconds && seconds != seconds_per_unit ? bound * *seconds / seconds_per_unit.value_or(1) : bound;
}

Watch choose_watch(const core::SeriesKey& key, const Declared& declared, const Options& options) {
  const SeriesName name{declared.alias.empty() ? key.name : declared.alias};
  const auto [role, certainty] = guess_role(name, declared.unit);
  Watch watch{.preset = preset_of(role),
              .role = role,
              .certainty = certainty,
              .expects_progress = certainty == Certainty::named,
              .is_scope = declared.is_scope,
              .is_per_epoch = declared.is_per_epoch || name.leaf().has("epoch"),
              .is_whole_step = is_whole_step(name),
              .is_step_part = key.name.starts_with(part_prefix),
              .is_uneven = key.name == "gc.duration",
              .seconds_per_unit = name.seconds_per_unit(declared.unit),
              .resolution = declared.resolution,
              .memory_limit = memory_limit_of(name, declared.unit),
              .patience = declared.patience};
  apply(declared.preset, declared.role, watch);
  for (const SeriesRule& rule : options.rules) {
    if (!covers(rule.series, key.name)) continue;
    apply(rule.preset, rule.role, watch);
    if (rule.preset != Preset::automatic || rule.role != SeriesRole::automatic) watch.is_uneven = false;
    if (rule.preset != Preset::automatic || rule.threshold) watch.threshold = rule.threshold;
    if (rule.ratio_limit) watch.ratio_limit = rule.ratio_limit;
  }
  for (const Limit& limit : options.limits) {
    if (is_on_requests(limit) || limit.measure == Measure::rate || !covers(limit.series, key.name)) continue;
    if (!is_timed(limit)) add_bounds(limit, watch.seconds_per_unit, watch.bounds);
    if (limit.above > 0) watch.memory_limit = std::min(watch.memory_limit, limit.above.value_or(0));
  }
  watch.may_overflow = role == SeriesRole::gradient_norm || watch.role == SeriesRole::gradient_norm;
  if (is_overflow(key)) watch.preset = Preset::none;
  return watch;
}

std::unique_ptr<detect::Detector> make_detector(const Watch& watch, const simd::Kernels& kernels,
                                                std::size_t window) {
  if (watch.preset == Preset::none || watch.is_uneven) return nullptr;
  if (watch.preset == Preset::zscore)
    return std::make_unique<detect::ZScoreDetector>(kernels, window, watch.threshold.value_or(default_z));
  return detect::make_detector(
      watch.role, {watch.threshold.value_or(1), watch.resolution, watch.memory_limit, watch.patience});
}

}  // namespace ringtap::analysis
