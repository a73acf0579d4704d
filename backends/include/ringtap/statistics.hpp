// What is known of any set of numbers.
#pragma once

#include <cstdint>

#include <ringtap/detail/config.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

/// Of finite samples. What has no value (the mean of none, the deviation of one) is NaN.
struct Statistics {
  std::uint64_t count = 0;
  double mean = 0;
  double stddev = 0;  ///< with n - 1
  double min = 0;
  double max = 0;
  double p50 = 0;  ///< quantiles are nearest-rank
  double p90 = 0;
  double p95 = 0;
  double p99 = 0;
  double p999 = 0;
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
