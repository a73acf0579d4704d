// Patterns in one series' window, and the ranking of all patterns.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/series.hpp"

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

}  // namespace ringtap::analysis
