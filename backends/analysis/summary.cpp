#include "analysis/summary.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/patterns.hpp"
#include "analysis/roles.hpp"

namespace ringtap {
namespace analysis {
namespace {

// `value_at` gives the value of a rank, from 1. It is asked in rising order.
template <class ValueAt>
Statistics statistics_of(const simd::Moments& moments, ValueAt value_at) {
  constexpr double none = std::numeric_limits<double>::quiet_NaN();
  if (moments.count == 0) return {0, none, none, none, none, none, none, none, none, none};
  // In integers: 0.99 * 100 is not 99 in floating point, and the nearest rank would be off by one.
  const auto quantile = [&](std::uint64_t per_mille) {
    return std::clamp(value_at((moments.count * per_mille + 999) / 1000), moments.min, moments.max);
  };
  return {moments.count, moments.mean(), moments.stddev(), moments.min,   moments.max,
          quantile(500), quantile(900),  quantile(950),    quantile(990), quantile(999)};
}

Statistics exact_statistics(const simd::Moments& moments, std::vector<double> values) {
  auto unsorted = values.begin();
  return statistics_of(moments, [&](std::uint64_t rank) {
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank - 1);
    std::nth_element(std::exchange(unsorted, place), place, values.end());
    return *place;
  });
}

// The sketch has the last word, as the fine histograms of several processes merge only roughly.
Statistics total_statistics(const SeriesData& data) {
  constexpr double half_a_bucket = 0.0055;
  return statistics_of(data.moments, [&](std::uint64_t rank) {
    const double rough = data.sketch.value_at(rank);
    const double fine = data.fine ? data.fine->value_at(rank).value_or(rough) : rough;
    const double error = half_a_bucket * std::abs(rough);
    return std::clamp(fine, rough - error, rough + error);
  });
}

}  // namespace

Statistics estimate_statistics(const simd::Moments& moments, const Sketch& sketch) {
  return statistics_of(moments, [&](std::uint64_t rank) { return sketch.value_at(rank); });
}

void summarise(std::span<const SeriesData> series, const simd::Kernels& kernels, Snapshot& snapshot) {
  std::vector<Pattern>& patterns = snapshot.patterns;
  std::size_t searched_for_periods = 0;
  for (const SeriesData& data : series) {
    std::vector<double> window = data.window.values();
    const simd::Moments moments = kernels.moments(window.data(), window.size());
    const std::optional<Trend> trend = find_trend(window, kernels);
    const Direction direction = direction_of(trend, moments);
    const Statistics recent = exact_statistics(moments, std::move(window));
    // While the window holds the whole run, there is no need to estimate.
    const Statistics total = recent.count == data.moments.count ? recent : total_statistics(data);
    snapshot.series.push_back({data.key.name, data.key.labels, data.unit, data.preset, data.nonfinite, total,
                               recent, direction, data.is_too_short, data.outline.means(), data.role,
                               data.is_increment});
    if (data.moments.count + data.nonfinite != 0) snapshot.series.back().last = data.latest;
    if (total.count != 0) snapshot.series.back().best = best_of(data.role, {total.min, total.max});

    if (auto anomaly = anomaly_pattern(data, moments)) patterns.push_back(std::move(*anomaly));
    if (!data.has_patterns()) continue;
    if (trend) patterns.push_back(trend_pattern(data, *trend, moments));
    if (searched_for_periods++ >= most_periodic_series) continue;
    if (auto periodic = periodic_pattern(data, direction, moments, kernels))
      patterns.push_back(std::move(*periodic));
  }
  std::ranges::move(read_gauges(series), std::back_inserter(patterns));
  std::ranges::move(find_correlations(series, kernels), std::back_inserter(patterns));
  rank(patterns);
}

}  // namespace analysis

ExperimentSummary Snapshot::experiment(std::string_view name) const {
  const auto found = std::ranges::find(experiments, name, &ExperimentSummary::experiment);
  ExperimentSummary summary = found != experiments.end() ? *found : ExperimentSummary{};
  summary.experiment = name;
  return summary;
}

const SeriesSummary* Snapshot::find(std::string_view name, const Labels& labels) const& {
  const SeriesSummary* closest = nullptr;
  bool is_tied = false;
  for (const SeriesSummary& each : series) {
    if (each.name != name || !std::ranges::includes(each.labels, labels)) continue;
    if (closest != nullptr && each.labels.size() > closest->labels.size()) continue;
    is_tied = closest != nullptr && each.labels.size() == closest->labels.size();
    closest = &each;
  }
  return is_tied ? nullptr : closest;
}

}  // namespace ringtap
