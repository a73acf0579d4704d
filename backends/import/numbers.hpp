// Numbers as programs, people and spreadsheets write them.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ringtap::importing {

inline bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }

// `decimal_mark` is '.' or ','. Thousands may be grouped by the other, a space or an apostrophe.
// "nan" and "inf", in any case, are numbers.
std::optional<double> parse_number(std::string_view cell, char decimal_mark);

// Nothing unless it is a whole number that an int64_t holds, as a step is.
inline std::optional<std::int64_t> as_whole(std::optional<double> number) noexcept {
  constexpr double largest = 9e18;
  if (!number || *number != std::floor(*number) || std::abs(*number) > largest) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

struct Quantity {
  double value;
  std::string_view unit;  // empty, or one that lasts for good
};

// A number, with or without a known unit after it: "12.5 ms", "40%"; or "22.2K", or "tensor(2.5)".
std::optional<Quantity> parse_quantity(std::string_view cell, char decimal_mark);

// "tensor", "np.float32" and the like.
bool is_wrapper(std::string_view name) noexcept;

// What Python prints between the brackets of "np.float32(2.5)" or "tensor([2.5], device='cuda:0')".
std::optional<double> parse_wrapped(std::string_view inside);

// Of "K", "M", "G" and "T".
std::optional<double> scale_of(std::string_view suffix) noexcept;

// Its usual spelling, which lasts for good: "s" for "sec". Empty if it is no known unit.
std::string_view known_unit(std::string_view name) noexcept;

// Nothing if it measures something else. A bare number is taken to be in any unit.
std::optional<double> convert(const Quantity& quantity, std::string_view unit) noexcept;

// The known unit of "power.draw [W]" or "wait (ms)", or nothing.
std::string_view unit_in_heading(std::string_view heading) noexcept;

// A quantity, with either decimal mark.
bool is_number(std::string_view cell);

// What one cell says of its file's decimal mark.
struct MarkEvidence {
  int for_comma;      // 1 if only a comma fits, -1 if only a point does, and otherwise 0
  bool is_ambiguous;  // both fit, and give different numbers
};
MarkEvidence weigh_marks(std::string_view cell);

// Empty, or a word for that: "NA", "null", "-" and the like.
bool is_missing(std::string_view cell);

}  // namespace ringtap::importing
