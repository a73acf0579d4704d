// A cost of a known size for `ringtap overhead` to find, as if an emit's argument were slow to compute.
#pragma once

#include <chrono>

namespace demo {

class PlantedCost {
 public:
  explicit PlantedCost(double percent) : share_{percent / 100} {}

  void end_step() { began_ = Clock::now(); }

  // Returns `value`, after spinning for that share of the time since the last step's end.
  double delay(double value) const {
    const auto now = Clock::now();
    const auto end = now + (now - began_) * share_;
    while (Clock::now() < end) {
    }
    return value;
  }

 private:
  using Clock = std::chrono::steady_clock;
  double share_;
  Clock::time_point began_ = Clock::now();
};

}  // namespace demo
