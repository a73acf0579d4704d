#include "analysis/patterns.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>

#include "core/format.hpp"

namespace ringtap::analysis {
namespace {

constexpr double least_r_squared = 0.5;
constexpr double volatile_spread = 0.25;  // standard deviation over mean

// By PatternType.
constexpr std::array type_weights{1.5, 1.0, 2.0, 1.8, 1.2};

// Student's t at p = 0.01, two-sided, for 1 to 10 degrees of freedom. With more, R² > 0.5 implies it.
constexpr std::array critical_t{63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169};

bool is_significant(double r_squared, std::size_t points) noexcept {
  const std::size_t freedom = points - 2;
  if (freedom > critical_t.size()) return true;
  const double t = critical_t[freedom - 1];
  return r_squared * static_cast<double>(freedom) > t * t * (1 - r_squared);
}

// A series that passes through zero has no level to speak of, and its spread stands in.
double level_of(const simd::Moments& window) noexcept {
  return std::max(std::abs(window.mean()), window.stddev());
}

}  // namespace

Pattern describe(const SeriesData& data, PatternType type, Direction direction, double magnitude,
                 double confidence, std::string_view predicate) {
  Pattern pattern;
  pattern.series = data.key.name;
  pattern.labels = data.key.labels;
  pattern.type = type;
  pattern.direction = direction;
  pattern.magnitude = std::isfinite(magnitude) ? magnitude : 0;  // its squares have overflowed
  pattern.confidence = confidence;
  pattern.message = core::display_name(data.key.name, data.key.labels).append(predicate) + '.';
  return pattern;
}

std::optional<Trend> find_trend(std::span<const double> window, const simd::Kernels& kernels) {
  if (window.size() < 3) return std::nullopt;
  std::vector<double> positions(window.size());
  std::iota(positions.begin(), positions.end(), 0.0);
  const simd::Line line = kernels.fit_line(positions.data(), window.data(), window.size());
  if (!(line.r_squared > least_r_squared) || !is_significant(line.r_squared, window.size()))
    return std::nullopt;
  return Trend{line.slope * positions.back(), line.r_squared};
}

Direction direction_of(const std::optional<Trend>& trend, const simd::Moments& window) noexcept {
  if (trend) return trend->change > 0 ? Direction::increasing : Direction::decreasing;
  return window.stddev() > volatile_spread * std::abs(window.mean()) ? Direction::volatile_
                                                                     : Direction::stable;
}

Pattern trend_pattern(const SeriesData& data, const Trend& trend, const simd::Moments& window) {
  const double magnitude = std::abs(trend.change) / level_of(window);
  return describe(data, PatternType::trend, direction_of(trend, window), magnitude, trend.r_squared,
                  (trend.change > 0 ? " has risen by " : " has fallen by ") +
                      core::format_percent(magnitude) + " of its mean level in " +
                      core::format_count(window.count) + " samples");
}

std::optional<Pattern> periodic_pattern(const SeriesData& data, Direction direction,
                                        const simd::Moments& window, const simd::Kernels& kernels) {
  const std::optional<Residuals> residuals = detrend(data.window.latest(longest_pattern), kernels);
  const std::optional<Period> period = residuals ? find_period(residuals->values, kernels) : std::nullopt;
  if (!period) return std::nullopt;
  const double magnitude = residuals->scale * std::sqrt(period->strength) / level_of(window);
  Pattern pattern = describe(data, PatternType::periodic, direction, magnitude, period->strength,
                             " repeats every " + core::format_count(period->samples) + " samples");
  pattern.period = static_cast<double>(period->samples);
  return pattern;
}

std::optional<Pattern> anomaly_pattern(const SeriesData& data, const simd::Moments& window) {
  const std::optional<LastAlarm>& last = data.last_alarm;
  if (!last || data.moments.count - last->position > window.count) return std::nullopt;
  const double sigmas = window.stddev() > 0 ? (last->value - window.mean()) / window.stddev() : 0;
  return describe(data, PatternType::anomaly, sigmas < 0 ? Direction::decreasing : Direction::increasing,
                  std::abs(sigmas), last->confidence,
                  " had an anomaly lately, " + core::format_number(std::round(std::abs(sigmas) * 10) / 10) +
                      " standard deviations from its mean");
}

void rank(std::vector<Pattern>& patterns) {
  for (Pattern& pattern : patterns) {
    pattern.score = pattern.confidence * pattern.magnitude *
                    type_weights[static_cast<std::size_t>(pattern.type)] * series_weight(pattern.series);
  }
  std::ranges::sort(patterns, [](const Pattern& a, const Pattern& b) {
    return std::tie(b.score, a.series, a.labels, a.type, a.other, a.other_labels) <
           std::tie(a.score, b.series, b.labels, b.type, b.other, b.other_labels);
  });
}

}  // namespace ringtap::analysis
