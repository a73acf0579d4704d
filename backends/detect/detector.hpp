// What a detector is. Its alarms depend on the values alone: not on their unit, and not on where the
// batches are cut.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include <ringtap/anomaly.hpp>

namespace ringtap::detect {

// What was seen. This decides the anomaly's kind and its sentence.
enum class Finding : std::uint8_t {
  loss_spike,
  loss_drift,
  loss_collapse,
  left_range,
  left_constant,
  stuck,
  more_volatile,
  less_volatile,
  median_rose,
  median_fell,
  tail_grew,
  norm_spike,
  norm_rose,
  outlier,
  past_limit,
  nonfinite,
  nonfinite_run,
};

struct Alarm {
  std::size_t index;  // in the values scanned
  Finding finding;
  Severity severity;
  Range expected;
  double confidence;
  // For the sentence, where the finding is not of one value: a median, or a share, before and now.
  double before = 0;
  double now = 0;
};

class Detector {
 public:
  virtual ~Detector() = default;

  virtual std::unique_ptr<Detector> clone() const = 0;

  // Appends the alarms for these finite values, in order.
  virtual void scan(std::span<const double> values, std::vector<Alarm>& alarms) = 0;

  // The step went back: the next values may return to an earlier level, which is then no anomaly.
  virtual void restart() noexcept = 0;

  // Marks the series as rarely logged, as an evaluation loss is. Call it before the fourth sample.
  virtual void expect_few() noexcept {}

  // How many samples it learns from before it can raise an alarm.
  virtual std::size_t warm_up() const noexcept = 0;
};

// Detectors cap magnitudes here, so that no sum or difference of theirs can overflow.
inline constexpr double largest_magnitude = 1e300;

// As max(0, number), which the compiler makes a branch. In a CUSUM that goes either way at random.
inline double positive_part(double number) noexcept { return (number + std::abs(number)) / 2; }

// The upper of the middle two. It reorders them.
inline double median_of(std::span<double> values) noexcept {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace ringtap::detect
