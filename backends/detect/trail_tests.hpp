// Tests of a trail whose values should fall: that it has risen from its best, and that it has never fallen.
#pragma once

#include <optional>

#include "detect/alarm.hpp"
#include "detect/numbers.hpp"
#include "detect/trail.hpp"

namespace ringtap::detect {

// A drift is a rise over the best level so far that lasts, stands out from the noise, and matters.
class DriftTest {
 public:
  // Call it for each point.
  void follow(const Trail& trail) noexcept;

  double best() const noexcept { return best_; }

  // A rise is a share of `scale`, and comes on top of `gain_undone` of the gain that led to the best.
  // `threshold` multiplies the evidence that it takes. The caller says how much harm it does.
  std::optional<Alarm> judge(const Trail& trail, double scale, double least_rise, double gain_undone,
                             double threshold) const noexcept;

 private:
  void consider(const Trail& trail, std::size_t end) noexcept;

  double best_ = infinity;
  double best_at_ = 0;  // samples
  double gain_ = 0;     // in the stretch that led to the best
  double stride_ = 1;   // that it was found at
};

// A curve has made no progress if it has not fallen from its start, and is steady enough to be sure of that.
class ProgressTest {
 public:
  // No alarm will follow.
  void give_up() noexcept { is_decided_ = true; }

  // Whether a curve of this length should have fallen.
  bool is_due(double samples, double steps_per_sample) const noexcept;

  // Call it for each point. `start` is the first value, and `sigma` that of one value.
  std::optional<Alarm> judge(const Trail& trail, double start, double sigma,
                             double steps_per_sample) noexcept;

 private:
  bool is_decided_ = false;
  double stride_ = 0;  // of its last look at the start
};

}  // namespace ringtap::detect
