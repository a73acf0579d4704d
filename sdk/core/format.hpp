// Numbers as people read them, the same in every locale.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace ringtap::core {

inline double seconds_of(std::chrono::nanoseconds time) noexcept {
  return std::chrono::duration<double>{time}.count();
}

// Unix seconds.
inline double seconds_of(std::chrono::sys_time<std::chrono::nanoseconds> time) noexcept {
  return seconds_of(time.time_since_epoch());
}

// Four decimals, or four significant digits where those would hide the value: 2.5000, 3.000e-05.
std::string format_decimals(double value);

// Five significant digits, without trailing zeros: 2.5, 1234.6, 3e-05.
std::string format_number(double value);

// The shortest that reads back as the same number: 0.1, 1e+22, nan, -inf.
std::string format_exactly(double value);

// Of a share: 0.4%, 12.5%, 250%.
std::string format_percent(double share);

// In a fitting unit: 850 ns, 12.5 ms, 2.1 h.
std::string format_seconds(double seconds);

// As format_seconds() if `unit` is "s", and many "bytes" as 12.5 MB. Any other is added if it is a symbol: 12
// ms, 40 %.
std::string format_value(double value, std::string_view unit);

// 1,234,567
std::string format_count(std::uint64_t count);

// "1 step", "2,000 steps"
std::string count_of(std::uint64_t count, std::string_view one, std::string_view many);

}  // namespace ringtap::core
