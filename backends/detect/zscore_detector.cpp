#include "detect/zscore_detector.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "detect/numbers.hpp"

namespace ringtap::detect {
namespace {

Alarm outlier(std::size_t index, double z, Range expected, double confidence) noexcept {
  const Severity severity = z > 4     ? Severity::critical
                            : z > 3   ? Severity::high
                            : z > 2.5 ? Severity::medium
                                      : Severity::low;
  return {.finding = Finding::outlier,
          .harm = harm_of(severity),
          .expected = expected,
          .confidence = confidence,
          .index = index};
}

}  // namespace

void ZScoreDetector::scan(std::span<const double> values, std::vector<Alarm>& alarms) {
  if (history_.size() >= 2 * window_)
    history_.erase(history_.begin(), history_.end() - static_cast<std::ptrdiff_t>(window_));
  const std::size_t known = history_.size();
  history_.insert(history_.end(), values.begin(), values.end());

  constexpr std::size_t chunk = 128;
  std::array<std::array<double, chunk>, 5> results;
  auto& [mean, variance, z, min, max] = results;
  for (std::size_t first = std::max(known, fewest_samples); first < history_.size(); first += chunk) {
    const simd::Rolling input{history_.data(), first, std::min(first + chunk, history_.size()), window_};
    kernels_.rolling_scores(input, mean.data(), variance.data(), z.data());
    kernels_.rolling_extremes(input, min.data(), max.data());
    for (std::size_t j = 0; j != input.size - first; ++j) {
      const std::size_t index = first + j - known;
      // A variance of 0 can also be squares that vanished. Only the range tells that s is truly 0.
      if (variance[j] == 0) {
        if (min[j] == max[j] && values[index] != min[j]) {
          alarms.push_back(outlier(index, infinity, {min[j], max[j]}, 1));
        }
      } else if (const double distance = std::abs(z[j]); distance > threshold_) {
        const double reach = threshold_ * std::sqrt(variance[j]);
        alarms.push_back(outlier(index, distance, {mean[j] - reach, mean[j] + reach},
                                 std::min(1.0, (distance - threshold_) / threshold_)));
      }
    }
  }
}

}  // namespace ringtap::detect
