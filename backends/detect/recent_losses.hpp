// Judging a loss by its last few points alone, where there are only tens to go by: one that is logged rarely,
// such as an evaluation's, or any in its steep beginning, which no forecast follows closely.
#pragma once

#include <array>
#include <limits>
#include <optional>

#include "detect/detector.hpp"

namespace ringtap::detect {

class RecentLosses {
 public:
  static constexpr std::size_t warm_up = 7;

  // Finds a drift: a running median far over its own minimum. There is one alarm, until the loss has come
  // back most of the way. `threshold` scales the rise that it takes.
  std::optional<Alarm> add(double value, bool is_rare, double threshold) noexcept;

  bool is_drifting() const noexcept { return incident_ends_at_.has_value(); }

  // Whether `value`, if it came next, would be far above the last points, by their level and their noise.
  std::optional<Alarm> find_jump(double value, double threshold) const noexcept;

 private:
  static constexpr std::size_t memory = 32;

  struct Scale {
    std::size_t points;
    double sigmas;  // that the median must rise by: over a long run, noise alone spans about half of it
    double best = std::numeric_limits<double>::infinity();
  };

  double median_of_last(std::size_t points) const noexcept;
  double sigma() const noexcept;

  std::array<double, memory> values_{};  // the latest last
  std::size_t count_ = 0;
  std::array<Scale, 2> scales_{Scale{5, 5}, Scale{25, 3}};
  std::optional<double> incident_ends_at_;
};

}  // namespace ringtap::detect
