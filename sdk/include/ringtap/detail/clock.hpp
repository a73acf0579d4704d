// Reading the clock on the hot path. Ticks have no unit until the consumer converts them.
#pragma once

#include <atomic>
#include <cstdint>

#include <ringtap/detail/config.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

// Whether the CPU's counter can be trusted. Settled for good before the first Monitor opens a gate.
RINGTAP_API extern std::atomic<bool> use_cpu_counter;

// The fallback: CLOCK_MONOTONIC, in nanoseconds.
RINGTAP_API std::uint64_t read_system_clock() noexcept;

RINGTAP_INLINE std::uint64_t read_cpu_counter() noexcept {
#if defined(__x86_64__)
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
  return high << 32U | low;
#elif defined(__aarch64__)
  std::uint64_t ticks = 0;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
#error "ringtap supports x86-64 and AArch64"
#endif
}

RINGTAP_INLINE std::uint64_t read_clock() noexcept {
  return RINGTAP_LIKELY(use_cpu_counter.load(std::memory_order_relaxed)) ? read_cpu_counter()
                                                                         : read_system_clock();
}

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
