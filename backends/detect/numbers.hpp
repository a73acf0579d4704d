// Arithmetic that baselines and tests share.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace ringtap::detect {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double tiniest = std::numeric_limits<double>::min();  // keeps a divisor from being 0

// For Gaussian noise: sqrt(pi / 2), and the reciprocal of the third quartile.
inline constexpr double sigma_per_mean_deviation = 1.2533;
inline constexpr double sigma_per_median_deviation = 1.4826;

// So that no sum or difference of a detector's can overflow.
inline double capped(double value) noexcept { return std::min(std::max(value, -1e300), 1e300); }

// As max(0, number), which the compiler makes a branch. In a CUSUM that goes either way at random.
inline double positive_part(double number) noexcept { return (number + std::abs(number)) / 2; }

// Likewise for a clamp, of a number that is not many times the bound.
inline double clipped(double number, double bound) noexcept {
  return (std::abs(number + bound) - std::abs(number - bound)) / 2;
}

// The upper of the middle two. It reorders them.
inline double median_of(std::span<double> values) noexcept {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// Summed in order, so it is the same on every instruction set.
inline double mean_of(std::span<const double> values) noexcept {
  const double share = 1 / static_cast<double>(values.size());
  double mean = 0;
  for (const double value : values) mean += value * share;
  return mean;
}

// The log-likelihood, for each trial, against a `share` above 0 where `expected` is right: their
// Kullback-Leibler divergence.
inline double surprise_of(double share, double expected) noexcept {
  return share * std::log(share / expected) +
         (share < 1 ? (1 - share) * std::log((1 - share) / (1 - expected)) : 0);
}

}  // namespace ringtap::detect
