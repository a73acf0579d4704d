// Choosing the clock, and giving its ticks a meaning.
#pragma once

#include <cstdint>
#include <string_view>

namespace ringtap::core {

// Sets detail::use_cpu_counter on the first call, from the machine and RINGTAP_CLOCK. Throws
// std::invalid_argument if that variable is neither "auto" nor "system".
void choose_clock();

// "tsc", "cntvct" or "clock_gettime".
std::string_view clock_name() noexcept;

// Both clocks, read together.
struct ClockReading {
  std::uint64_t ticks;
  std::int64_t nanoseconds;  // CLOCK_MONOTONIC
};

// No earlier load is pending when it reads, and no later one has begun.
ClockReading read_clocks() noexcept;

// What to add to CLOCK_MONOTONIC to get Unix time. Taken once a run, so a run's times never go back.
std::int64_t unix_offset() noexcept;

// Converts ticks to nanoseconds, counting back from the latest reading. Every tick that it is asked
// about lies between two readings, so it needs no time to calibrate: while the rate is still rough,
// the intervals are short.
class Calibration {
 public:
  explicit Calibration(ClockReading first) noexcept : baseline_{first}, latest_{first} {}

  void observe(ClockReading reading) noexcept;

  // Never later than the latest reading.
  std::int64_t time_of(std::uint64_t ticks) const noexcept {
    return latest_.nanoseconds - duration_of(latest_.ticks - ticks);
  }

  // `ticks` is a difference, and one that wrapped (its end was read on a slower clock) gives 0.
  std::int64_t duration_of(std::uint64_t ticks) const noexcept {
    constexpr double longest = 1e18;  // 31 years: sums of times stay within an int64_t
    const double nanoseconds = static_cast<double>(static_cast<std::int64_t>(ticks)) * nanoseconds_per_tick_;
    return static_cast<std::int64_t>(nanoseconds < 0 ? 0 : nanoseconds > longest ? longest : nanoseconds);
  }

 private:
  ClockReading baseline_;  // where the current measurement of the rate began
  ClockReading latest_;
  double nanoseconds_per_tick_ = 1;
  double last_measured_ = 0;  // 0 until a whole measurement has ended
};

}  // namespace ringtap::core
