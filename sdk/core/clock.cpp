#include "core/clock.hpp"

#include <cmath>
#include <ctime>
#include <fstream>
#include <limits>
#include <stdexcept>
#include <string>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <ringtap/detail/clock.hpp>

#include "core/diagnostics.hpp"
#include "core/text.hpp"

namespace ringtap {
namespace {

std::atomic<std::int64_t> offset_to_unix{0};

std::int64_t nanoseconds_on(clockid_t clock) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return std::int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

#if defined(__x86_64__)

constexpr std::string_view counter_name = "tsc";

void order_around_counter() noexcept { __asm__ volatile("lfence" : : : "memory"); }

bool counter_is_trustworthy() {
  constexpr unsigned power_management_leaf = 0x80000007;
  constexpr unsigned invariant_tsc = 1U << 8U;
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  const bool invariant =
      __get_cpuid(power_management_leaf, &eax, &ebx, &ecx, &edx) != 0 && (edx & invariant_tsc) != 0;
  // The kernel compares the cores' counters, and strikes "tsc" from this list if they disagree.
  std::ifstream sources{"/sys/devices/system/clocksource/clocksource0/available_clocksource"};
  if (!invariant || !sources) return invariant;
  for (std::string source; sources >> source;) {
    if (source == counter_name) return true;
  }
  return false;
}

#else

constexpr std::string_view counter_name = "cntvct";

void order_around_counter() noexcept { __asm__ volatile("isb" : : : "memory"); }

// The architecture requires one counter of a fixed frequency for all cores.
bool counter_is_trustworthy() { return true; }

#endif

bool wants_counter() {
  const std::string asked = core::lower_case(core::variable("RINGTAP_CLOCK"));
  if (asked == "system") return false;
  if (!asked.empty() && asked != "auto") {
    throw std::invalid_argument{"ringtap: RINGTAP_CLOCK is " + core::quote(asked) + "; use auto or system"};
  }
  if (counter_is_trustworthy()) return true;
  core::warn("this machine has no invariant TSC, so events are timed with clock_gettime, which costs more");
  return false;
}

}  // namespace

std::atomic<bool> detail::use_cpu_counter{false};

std::uint64_t detail::read_system_clock() noexcept {
  return static_cast<std::uint64_t>(nanoseconds_on(CLOCK_MONOTONIC));
}

namespace core {

void choose_clock() {
  static const bool use_counter = wants_counter();
  detail::use_cpu_counter.store(use_counter, std::memory_order_relaxed);
}

std::string_view clock_name() noexcept {
  return detail::use_cpu_counter.load(std::memory_order_relaxed) ? counter_name : "clock_gettime";
}

ClockReading read_clocks() noexcept {
  if (!detail::use_cpu_counter.load(std::memory_order_relaxed)) {
    const std::int64_t now = nanoseconds_on(CLOCK_MONOTONIC);
    order_around_counter();
    return {static_cast<std::uint64_t>(now), now};
  }
  // An interrupt between the reads would skew the pair: of a few, take the tightest.
  constexpr int attempts = 3;
  ClockReading best{};
  std::uint64_t best_gap = std::numeric_limits<std::uint64_t>::max();
  for (int attempt = 0; attempt != attempts; ++attempt) {
    order_around_counter();
    const std::uint64_t before = detail::read_cpu_counter();
    const std::int64_t now = nanoseconds_on(CLOCK_MONOTONIC);
    order_around_counter();
    const std::uint64_t gap = detail::read_cpu_counter() - before;
    if (gap <= best_gap) {
      best = {before + gap / 2, now};
      best_gap = gap;
    }
  }
  order_around_counter();
  return best;
}

std::int64_t thread_cpu_time() noexcept { return nanoseconds_on(CLOCK_THREAD_CPUTIME_ID); }

std::int64_t unix_offset() noexcept {
  if (offset_to_unix == 0) take_unix_offset();
  return offset_to_unix;
}

void take_unix_offset() noexcept {
  offset_to_unix = nanoseconds_on(CLOCK_REALTIME) - nanoseconds_on(CLOCK_MONOTONIC);
}

// A suspend or a migration can move the counter and not the system's clock. A span across that would be
// hours long, or 0, and raise an alarm.
void Calibration::look_for_jump(ClockReading reading) noexcept {
  // Both bounds are far beyond the error of the readings and of the rate.
  constexpr double least_nanoseconds = 1e6;
  constexpr double least_share = 0.01;
  if (last_measured_ == 0) return;
  const auto elapsed = static_cast<double>(reading.nanoseconds - latest_.nanoseconds);
  const auto ticks = static_cast<std::int64_t>(reading.ticks - latest_.ticks);
  const double excess = static_cast<double>(ticks) * nanoseconds_per_tick_ - elapsed;
  if (std::abs(excess) < least_nanoseconds + least_share * elapsed) return;
  jump_ = {ticks - static_cast<std::int64_t>(elapsed / nanoseconds_per_tick_), latest_.ticks, reading.ticks};
}

std::int64_t Calibration::Jump::taken_out_of(std::uint64_t start, std::uint64_t end) const noexcept {
  const auto difference = [](std::uint64_t a, std::uint64_t b) { return static_cast<std::int64_t>(a - b); };
  const std::int64_t length = difference(end, start);
  // After a jump back the same ticks come twice. A length holds it if it is more negative than skew explains.
  const bool holds_it =
      ticks < 0 ? length < ticks / 64 && length >= ticks
                : length >= ticks && difference(after, start) >= ticks && difference(end, before) >= ticks;
  return holds_it ? length - ticks : length;
}

void Calibration::observe(ClockReading reading) noexcept {
  constexpr std::int64_t measurement_nanoseconds = 1'000'000'000;  // readings good to 50 ns give 0.05 ppm
  constexpr double agreement = 0.001;                              // NTP slews by at most 0.0005

  look_for_jump(reading);
  latest_ = reading;
  const auto ticks = static_cast<std::int64_t>(reading.ticks - baseline_.ticks);
  const std::int64_t nanoseconds = reading.nanoseconds - baseline_.nanoseconds;
  if (ticks < 0) baseline_ = reading;
  if (ticks <= 0 || nanoseconds <= 0) return;

  const double rate = static_cast<double>(nanoseconds) / static_cast<double>(ticks);
  if (last_measured_ == 0) nanoseconds_per_tick_ = rate;
  if (nanoseconds < measurement_nanoseconds) return;
  // A jump of either clock (a suspend, a migration) spoils one measurement. A new rate shows in two.
  if (std::abs(rate - last_measured_) <= agreement * rate) nanoseconds_per_tick_ = rate;
  last_measured_ = rate;
  baseline_ = reading;
}

}  // namespace core
}  // namespace ringtap
