#include "analysis/patterns.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>

namespace ringtap::analysis {
namespace {

constexpr double least_r_squared = 0.5;
constexpr double volatile_spread = 0.25;  // standard deviation over mean
constexpr double trend_weight = 1.5;

// Student's t at p = 0.01, two-sided, for 1 to 10 degrees of freedom. With more, R² > 0.5 implies it.
constexpr std::array critical_t{63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169};

bool is_significant(double r_squared, std::size_t points) noexcept {
  const std::size_t freedom = points - 2;
  if (freedom > critical_t.size()) return true;
  const double t = critical_t[freedom - 1];
  return r_squared * static_cast<double>(freedom) > t * t * (1 - r_squared);
}

// How much there usually is to gain by acting on this series.
double series_weight(std::string_view name) noexcept {
  if (name == "gpu_utilization") return 2.0;
  if (name == "memory_usage") return 1.8;
  if (name == "kernel_exec_time") return 1.6;
  return name == "bandwidth_utilization" ? 1.4 : 1;
}

}  // namespace

std::optional<Pattern> find_trend(std::span<const double> window, const simd::Kernels& kernels) {
  if (window.size() < 3) return std::nullopt;
  std::vector<double> positions(window.size());
  std::iota(positions.begin(), positions.end(), 0.0);
  const simd::Line line = kernels.fit_line(positions.data(), window.data(), window.size());
  if (!(line.r_squared > least_r_squared) || !is_significant(line.r_squared, window.size()))
    return std::nullopt;

  // A series that passes through zero has no level to speak of, and its spread stands in.
  const simd::Moments moments = kernels.moments(window.data(), window.size());
  const double level = std::max(std::abs(moments.mean()), moments.stddev());
  Pattern trend;
  trend.type = PatternType::trend;
  trend.direction = line.slope > 0 ? Direction::increasing : Direction::decreasing;
  trend.magnitude = std::abs(line.slope) * positions.back() / level;
  trend.confidence = line.r_squared;
  return trend;
}

Direction steadiness(const simd::Moments& window) noexcept {
  return window.stddev() > volatile_spread * std::abs(window.mean()) ? Direction::volatile_
                                                                     : Direction::stable;
}

void rank(std::vector<Pattern>& patterns) {
  for (Pattern& pattern : patterns) {
    pattern.score = pattern.confidence * pattern.magnitude * trend_weight * series_weight(pattern.series);
  }
  std::sort(patterns.begin(), patterns.end(), [](const Pattern& a, const Pattern& b) {
    return std::tie(b.score, a.series, a.labels) < std::tie(a.score, b.series, b.labels);
  });
}

}  // namespace ringtap::analysis
