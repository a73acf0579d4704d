// Count, mean, variance and range, in a form that merges without losing digits.
#pragma once

#include <cstdint>

namespace ringtap::simd {

struct Moments {
  std::uint64_t count = 0;
  // The mean is centre + residual. With one double, its rounding would leak into m2 at every merge,
  // and cost the variance of 10000000.2 ± 0.1 its eighth digit.
  double centre = 0;
  double residual = 0;
  double m2 = 0;  // sum of squared deviations from the mean
  double min = __builtin_inf();
  double max = -__builtin_inf();

  // NaN of no values.
  double mean() const noexcept;
  // With n - 1, so NaN of fewer than two.
  double stddev() const noexcept;

  void merge(const Moments& other) noexcept;
};

}  // namespace ringtap::simd
