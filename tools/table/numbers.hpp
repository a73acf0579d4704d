// Numbers as programs, people and spreadsheets write them.
#pragma once

#include <optional>
#include <string_view>

namespace ringtap::table {

// `decimal_mark` is '.' or ','. Thousands may be grouped by the other, a space or an apostrophe.
// "nan" and "inf", in any case, are numbers.
std::optional<double> parse_number(std::string_view cell, char decimal_mark);

// With either decimal mark.
bool is_number(std::string_view cell);

// Empty, or a word for that: "NA", "null", "-" and the like.
bool is_missing(std::string_view cell);

}  // namespace ringtap::table
