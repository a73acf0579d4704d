// Taking the trend out of a window, and finding a period in what is left.
#include "analysis/patterns.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ringtap::analysis {
namespace {

constexpr std::size_t fewest_residuals = 16;
constexpr std::size_t repeats = 3;
constexpr double least_residual = 1e-3;  // of the window's range: less is the rounding of its numbers

constexpr double least_strength = 0.3;
constexpr double certain_strength = 0.8;  // no noise, however slow, comes back this well three times
constexpr double cycle_standard_errors = 5;
// Of the highest peak: an earlier one this high is the period, and that a multiple.
constexpr double as_good = 0.7;

// Clips the two highest and the two lowest values: too rare to be a pattern, they could still hide one.
void clip_outliers(std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::nth_element(sorted.begin(), sorted.begin() + repeats - 1, sorted.end());
  const double low = sorted[repeats - 1];
  std::nth_element(sorted.begin(), sorted.end() - repeats, sorted.end());
  const double high = sorted[sorted.size() - repeats];
  for (double& value : values) value = std::clamp(value, low, high);
}

// Near the ends it narrows on both sides, so that it never lags a curve.
void subtract_moving_mean(std::vector<double>& values) {
  std::vector<double> sums(values.size() + 1);
  std::partial_sum(values.begin(), values.end(), sums.begin() + 1);
  for (std::size_t i = 0; i != values.size(); ++i) {
    const std::size_t reach = std::min({values.size() / 8, i, values.size() - 1 - i});
    values[i] -= (sums[i + reach + 1] - sums[i - reach]) / static_cast<double>(2 * reach + 1);
  }
}

}  // namespace

std::optional<Residuals> detrend(std::span<const double> window, const simd::Kernels& kernels) {
  if (window.size() < fewest_residuals) return std::nullopt;
  std::vector<double> values{window.begin(), window.end()};
  if (values.size() >= 4 * fewest_residuals) clip_outliers(values);
  const simd::Extremes range = kernels.extremes(values.data(), values.size());
  const double half_width = range.max / 2 - range.min / 2;
  if (!std::isnormal(half_width)) return std::nullopt;
  for (double& value : values) value = (value / 2 - range.min / 2) / half_width;

  subtract_moving_mean(values);
  const simd::Moments moments = kernels.moments(values.data(), values.size());
  const double mean = moments.mean();
  const double stddev = moments.stddev();
  if (stddev < least_residual) return std::nullopt;
  for (double& value : values) value = (value - mean) / stddev;
  return Residuals{std::move(values), 2 * stddev * half_width};
}

std::optional<Period> find_period(std::span<const double> residuals, const simd::Kernels& kernels) {
  const auto count = static_cast<double>(residuals.size());
  std::vector<double> acf(residuals.size() / repeats + 2);
  kernels.autocorrelation(residuals.data(), residuals.size(), acf.size(), acf.data());
  for (std::size_t lag = 0; lag != acf.size(); ++lag) acf[lag] *= count / (count - static_cast<double>(lag));

  // Slow noise has peaks by chance, as high as Bartlett's formula says from its first lobe.
  const auto lobe_end = std::ranges::find_if(acf, [](double each) { return each <= 0; });
  const double variance = (2 * std::inner_product(acf.begin(), lobe_end, acf.begin(), 0.0) - 1) / count;
  const double least =
      std::clamp(cycle_standard_errors * std::sqrt(variance), least_strength, certain_strength);
  if (lobe_end == acf.end()) return std::nullopt;
  const double highest = *std::max_element(lobe_end, acf.end());
  if (highest < least || highest < cycle_standard_errors / std::sqrt(count)) return std::nullopt;

  // Noise moves the top of a broad peak about, so its middle is taken, if all of it is there.
  const auto is_low = [&](double each) { return each < highest / 4; };
  const auto rise = std::find_if(lobe_end, acf.end(), [&](double each) { return each >= as_good * highest; });
  const auto first = std::find_if(std::reverse_iterator{rise}, acf.rend(), is_low).base();
  const auto end = std::find_if(rise, acf.end(), is_low);
  const auto top = std::max_element(first, end);
  if (top + 1 == acf.end()) return std::nullopt;  // it may be still rising
  double weights = 0;
  double lags = 0;
  for (auto each = first; each != end; ++each) {
    weights += *each - highest / 4;
    lags += (*each - highest / 4) * static_cast<double>(each - acf.begin());
  }
  const auto lag = end != acf.end() ? std::lround(lags / weights) : top - acf.begin();
  return Period{static_cast<std::size_t>(lag), std::min(*top, 1.0)};
}

}  // namespace ringtap::analysis
