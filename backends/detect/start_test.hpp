// Tests for a curve's first samples, which no forecast follows closely. They go by the points so far alone.
#pragma once

#include <optional>

#include "detect/trail.hpp"

namespace ringtap::detect {

// A value is more than `allowed` above `level`.
struct Jump {
  double level;
  double allowed;
  double sigma = 0;  // of the points, where that is known
};

// A gross fault needs no history: the value is many times the last points. Of a curve that `must_fall`, many
// times the first ones is enough. Below zero, as a score is here, it is a sliver of them.
std::optional<Jump> find_gross_jump(std::span<const double> points, double value, bool must_fall,
                                    double threshold) noexcept;

// The value is far above the last points, by their own noise.
std::optional<Jump> find_jump_over_noise(const Trail& trail, double value, double threshold) noexcept;

}  // namespace ringtap::detect
