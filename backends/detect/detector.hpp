// What a detector is. Its alarms depend on the values alone: not on their unit, and not on where the
// batches are cut.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "detect/alarm.hpp"

namespace ringtap::detect {

// How a series is logged.
struct Cadence {
  double steps_per_sample = 1;
  bool expects_progress = true;  // it is known to be a main loss, and is seen from its start
};

class Detector {
 public:
  virtual ~Detector() = default;

  virtual std::unique_ptr<Detector> clone() const = 0;

  // Appends the alarms for these finite values, in order.
  virtual void scan(std::span<const double> values, std::vector<Alarm>& alarms) = 0;

  // The step went back: the next values may return to an earlier level, which is then no anomaly.
  virtual void restart() noexcept {}

  // Call it before the fourth sample.
  virtual void set_cadence(const Cadence& /*cadence*/) noexcept {}

  // How many samples it learns from before it can find more than a gross fault.
  virtual std::size_t warm_up() const noexcept = 0;
};

}  // namespace ringtap::detect
