// Finding patterns in the windows of series, and ranking them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/series.hpp"
#include "simd/kernels.hpp"

namespace ringtap::analysis {

// What bounds the cost of a snapshot: periods and correlations are looked for in this many of the latest
// samples, and periods in this many series.
inline constexpr std::size_t longest_pattern = 4096;
inline constexpr std::size_t most_periodic_series = 256;

// `predicate` follows the series' name in the message.
Pattern describe(const SeriesData& data, PatternType type, Direction direction, double magnitude,
                 double confidence, std::string_view predicate);

struct Trend {
  double change;  // over the window
  double r_squared;
};

// The least-squares line, if it explains over half the variance and could hardly be chance.
std::optional<Trend> find_trend(std::span<const double> window, const simd::Kernels& kernels);

// Of the trend, or else stable or volatile.
Direction direction_of(const std::optional<Trend>& trend, const simd::Moments& window) noexcept;

Pattern trend_pattern(const SeriesData& data, const Trend& trend, const simd::Moments& window);
std::optional<Pattern> periodic_pattern(const SeriesData& data, Direction direction,
                                        const simd::Moments& window, const simd::Kernels& kernels);
std::optional<Pattern> anomaly_pattern(const SeriesData& data, const simd::Moments& window);

// Gives each its score, and sorts them: the highest first, and ties by name.
void rank(std::vector<Pattern>& patterns);

// What is left of a window once its trend is taken out.
struct Residuals {
  std::vector<double> values;  // with mean 0 and variance 1
  double scale;                // their standard deviation, in the window's unit
};

// Less a moving mean, which takes out curves as well as lines. Nothing if the window is too short to
// tell, or is all trend.
std::optional<Residuals> detrend(std::span<const double> window, const simd::Kernels& kernels);

struct Period {
  std::size_t samples;
  double strength;  // the autocorrelation there
};

// The first clear peak of their autocorrelation, if they repeat three times and it could hardly be chance.
std::optional<Period> find_period(std::span<const double> residuals, const simd::Kernels& kernels);

// Pairs of series that rise and fall together once their trends are out, among those that have kept the
// places of their samples. At most the strongest few dozen.
std::vector<Pattern> find_correlations(std::span<const SeriesData> series, const simd::Kernels& kernels);

// Patterns in the gauges of a device: a ratio at its limit, and two rules of thumb on how they go together.
std::vector<Pattern> read_gauges(std::span<const SeriesData> series);

// How much there usually is to gain by acting on this series.
double series_weight(std::string_view name);

}  // namespace ringtap::analysis
