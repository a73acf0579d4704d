// Choosing the clock, and giving its ticks a meaning.
#pragma once

#include <algorithm>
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

// In nanoseconds.
std::int64_t thread_cpu_time() noexcept;

// What to add to CLOCK_MONOTONIC to get Unix time. It is taken once a run, and forked children inherit it,
// so a step of the wall clock changes no duration or order within a run.
std::int64_t unix_offset() noexcept;
void take_unix_offset() noexcept;

// A negative difference (its end was read on a slower clock) gives 0.
inline std::int64_t to_nanoseconds(std::int64_t ticks, double nanoseconds_per_tick) noexcept {
  constexpr double longest = 1e18;  // 31 years: sums of times stay within an int64_t
  const double nanoseconds = static_cast<double>(ticks) * nanoseconds_per_tick;
  return static_cast<std::int64_t>(nanoseconds < 0 ? 0 : nanoseconds > longest ? longest : nanoseconds);
}

// Converts ticks to nanoseconds, counting back from the latest reading. Every tick that it is asked
// about lies between two readings, so it needs no time to calibrate: while the rate is still rough,
// the intervals are short.
class Calibration {
 public:
  explicit Calibration(ClockReading first) noexcept : baseline_{first}, latest_{first} {}

  void observe(ClockReading reading) noexcept;

  double nanoseconds_per_tick() const noexcept { return nanoseconds_per_tick_; }

  // Never later than the latest reading.
  std::int64_t time_of(std::uint64_t ticks) const noexcept {
    return latest_.nanoseconds - between(ticks, latest_.ticks);
  }

  // The age in ticks below which time_of() is a plain multiplication by the rate, with no jump or limit.
  std::uint64_t plain_age() const noexcept {
    constexpr std::uint64_t oldest = std::uint64_t{1} << 36U;  // some tens of seconds
    constexpr double slowest_rate = 1e6;  // nanoseconds a tick: no product then reaches a limit
    const std::uint64_t jump = jump_.ticks > 0 ? static_cast<std::uint64_t>(jump_.ticks) : oldest;
    return nanoseconds_per_tick_ < slowest_rate ? std::min({oldest, jump, latest_.ticks}) : 0;
  }

  // Nanoseconds, less the counter's last jump if that lies between the two, and never negative.
  std::int64_t between(std::uint64_t start, std::uint64_t end) const noexcept {
    auto ticks = static_cast<std::int64_t>(end - start);
    if (jump_.ticks != 0) [[unlikely]]
      ticks = jump_.taken_out_of(start, end);
    return to_nanoseconds(ticks, nanoseconds_per_tick_);
  }

 private:
  // The counter moved by `ticks` more than the time that passed, between these two readings of it.
  struct Jump {
    std::int64_t ticks = 0;
    std::uint64_t before = 0;
    std::uint64_t after = 0;

    std::int64_t taken_out_of(std::uint64_t start, std::uint64_t end) const noexcept;
  };

  void look_for_jump(ClockReading reading) noexcept;

  ClockReading baseline_;  // where the current measurement of the rate began
  ClockReading latest_;
  Jump jump_;
  double nanoseconds_per_tick_ = 1;
  double last_measured_ = 0;  // 0 until a whole measurement has ended
};

}  // namespace ringtap::core
