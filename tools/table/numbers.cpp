#include "table/numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <string>

#include "core/text.hpp"

namespace ringtap::table {
namespace {

bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }

bool skip(std::string_view& text, std::string_view prefix) noexcept {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) noexcept {
  const std::string_view digits{text.begin(), std::find_if_not(text.begin(), text.end(), is_digit)};
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  // from_chars gives no value for 1e999 or 1e-999. The command never leaves the C locale.
  return error == std::errc{} ? value : std::strtod(std::string{text}.c_str(), nullptr);
}

}  // namespace

std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  if (decimal_mark == '.') {
    if (const auto value = parse_plain(cell)) return value;
  }
  const bool is_negative = skip(cell, "-") || skip(cell, "−");
  if (!is_negative) skip(cell, "+");
  std::string plain(is_negative ? 1 : 0, '-');
  const std::string_view first_group = take_digits(cell);
  plain += first_group;
  if (!first_group.empty() && first_group.size() <= 3 && first_group.front() != '0') {
    const std::array<std::string_view, 6> marks{
        decimal_mark == '.' ? "," : ".", " ", "'", "’", "\u00a0", "\u202f"};
    while (std::any_of(marks.begin(), marks.end(), [&](std::string_view mark) { return skip(cell, mark); })) {
      const std::string_view group = take_digits(cell);
      if (group.size() != 3) return std::nullopt;
      plain += group;
    }
  }
  if (skip(cell, {&decimal_mark, 1})) plain += '.';
  if (cell.starts_with('-') || cell.find('.') != std::string_view::npos) return std::nullopt;
  return parse_plain(plain.append(cell));
}

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 11> words{"",    "-",    "--",    "–",    "—",   "na",
                                                   "n/a", "#n/a", "[n/a]", "null", "none"};
  return std::find(words.begin(), words.end(), core::lower_case(cell)) != words.end();
}

}  // namespace ringtap::table
