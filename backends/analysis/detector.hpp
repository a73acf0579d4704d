// What a detector is. Its alarms depend on the values alone: not on their unit, and not on where the
// batches are cut.
#pragma once

#include <span>
#include <vector>

#include <ringtap/anomaly.hpp>

namespace ringtap::analysis {

// What a detector saw. This decides the anomaly's kind and its sentence.
enum class Finding : std::uint8_t {
  loss_spike,
  loss_drift,
  left_range,
  left_constant,
  more_volatile,
  less_volatile,
  outlier,
  nonfinite,
};

struct Alarm {
  std::size_t index;  // in the values scanned
  Finding finding;
  Severity severity;
  Range expected;
  double confidence;
};

class Detector {
 public:
  virtual ~Detector() = default;

  // Appends the alarms for these finite values, in order.
  virtual void scan(std::span<const double> values, std::vector<Alarm>& alarms) = 0;

  // The step went back: the next values may return to an earlier level, and that is no news.
  virtual void restart() noexcept = 0;
};

// Detectors cap magnitudes here, so that no sum or difference of theirs can overflow.
inline constexpr double largest_magnitude = 1e300;

}  // namespace ringtap::analysis
