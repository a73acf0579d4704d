// Users' text: cutting it, matching it, and showing it safely.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringtap::core {

inline constexpr std::string_view ellipsis = "…";

// The longest start of `text` that has at most `bytes` bytes and splits no UTF-8 character.
std::string_view utf8_prefix(std::string_view text, std::size_t bytes) noexcept;

// `text`, or a start of it with an ellipsis, in at most `bytes` bytes.
std::string shorten(std::string_view text, std::size_t bytes);

// `text` as one line that is safe on a terminal: control characters and invalid UTF-8 become \xNN.
std::string printable(std::string_view text);

// The same, but it keeps line feeds.
std::string printable_lines(std::string_view text);

// printable(), shortened and in quotes, for a message.
std::string quote(std::string_view text);

// As one cell of a CSV file: printable, quoted if need be, and no formula to a spreadsheet.
std::string csv_cell(std::string_view text);

// The name of an enumerator, from the names of all in their order. Empty for any other value.
template <class Enum>
std::string_view name_of(Enum value, std::initializer_list<std::string_view> names) noexcept {
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names.begin()[index] : std::string_view{};
}

// ASCII only, whatever the locale.
std::string lower_case(std::string_view text);

std::string_view trim(std::string_view text) noexcept;

// The items between separators, trimmed, without the empty ones.
std::vector<std::string> split_list(std::string_view text, char separator = ',');

// An environment variable's value, trimmed. Empty if it is not set.
std::string_view variable(const char* name) noexcept;

// Whether all of `text` matches `pattern`, in which `*` stands for any text and nothing else is special.
bool glob_match(std::string_view pattern, std::string_view text) noexcept;

}  // namespace ringtap::core
