// One number of a series, with its step and its time.
#pragma once

#include <limits>

#include <ringtap/anomaly.hpp>

#include "core/catalogue.hpp"

namespace ringtap::analysis {

inline constexpr std::int64_t unknown = std::numeric_limits<std::int64_t>::min();  // a step or a time

struct Sample {
  double value;
  std::int64_t step;
  std::int64_t time;
  std::uint64_t order;  // among the samples of all series

  std::optional<std::int64_t> known_step() const noexcept {
    return step != unknown ? std::optional{step} : std::nullopt;
  }
  std::optional<Time> known_time() const noexcept {
    return time != unknown ? std::optional{Time{std::chrono::nanoseconds{time}}} : std::nullopt;
  }
};

}  // namespace ringtap::analysis
