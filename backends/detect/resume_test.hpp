// A test of a loss's first values after a restart or a rollback, against what it was at that step before.
#pragma once

#include <optional>
#include <span>

#include "detect/alarm.hpp"

namespace ringtap::detect {

// A loss at one point of a run.
struct Standing {
  double level = 0;
  double sigma = 0;  // of one value
};

// From the last few values, of which there are at least two.
Standing standing_of(std::span<const double> values) noexcept;

// Whether the loss is far from what it was. `values` are its first ones, and the alarm is about the last.
std::optional<Alarm> judge_resume(const Standing& before, std::span<const double> values,
                                  double threshold) noexcept;

}  // namespace ringtap::detect
