#include "core/format.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "core/text.hpp"

namespace ringtap::core {
namespace {

std::string to_text(double value, std::chars_format format, int precision) {
  if (std::isnan(value)) return "NaN";
  std::array<char, 32> buffer{};  // fixed notation is only asked for below 1e12
  return {buffer.data(),
          std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, format, precision).ptr};
}

}  // namespace

std::string format_decimals(double value) {
  const bool fits = value == 0 || (std::abs(value) >= 0.001 && std::abs(value) < 1e12);
  return fits ? to_text(value, std::chars_format::fixed, 4)
              : to_text(value, std::chars_format::scientific, 3);
}

std::string format_number(double value) {
  const bool whole_digits_suffice = std::abs(value) >= 1e4 && std::abs(value) < 1e9;
  return whole_digits_suffice ? to_text(value, std::chars_format::fixed, 0)
                              : to_text(value, std::chars_format::general, 5);
}

std::string format_exactly(double value) {
  if (std::isnan(value)) return "nan";  // whatever its sign
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string format_percent(double share) { return format_number(std::round(share * 1000) / 10) + '%'; }

std::string format_seconds(double seconds) {
  struct Unit {
    double seconds;
    const char* name;
  };
  constexpr std::array units{Unit{3600, " h"},  Unit{60, " min"},  Unit{1, " s"},
                             Unit{1e-3, " ms"}, Unit{1e-6, " µs"}, Unit{1e-9, " ns"}};
  if (!std::isfinite(seconds)) return format_number(seconds);
  const Unit* unit = units.data();
  while (unit != &units.back() && std::abs(seconds) < unit->seconds) ++unit;
  return to_text(seconds / unit->seconds, std::chars_format::general, 4) + unit->name;
}

std::string format_value(double value, std::string_view unit) {
  constexpr std::size_t longest_symbol = 3;
  if (unit == "s") return format_seconds(value);
  if (unit == "1/s") return format_number(value) + "/s";
  if (unit == "bytes" && std::abs(value) >= 1e6 && std::isfinite(value))
    return std::abs(value) < 1e9 ? format_number(value / 1e6) + " MB" : format_number(value / 1e9) + " GB";
  const bool is_symbol = !unit.empty() && unit.size() <= longest_symbol;
  return format_number(value) + (is_symbol ? ' ' + printable(unit) : "");
}

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3;) digits.insert(end -= 3, 1, ',');
  return digits;
}

std::string count_of(std::uint64_t count, std::string_view one, std::string_view many) {
  return (format_count(count) + ' ').append(count == 1 ? one : many);
}

}  // namespace ringtap::core
