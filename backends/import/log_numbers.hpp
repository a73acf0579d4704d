// One number in running text, with what belongs to it: "5,856", "22.2K", "497.4ms", "10/ 900".
#pragma once

#include <optional>
#include <string_view>

namespace ringtap::importing {

inline bool is_word_start(char c) noexcept {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '#' || (c & 0x80) != 0;
}

// Of the word that `text` begins with: "train/loss", "Acc@1", "grad-norm". A full stop is not in it.
std::size_t word_length(std::string_view text) noexcept;

bool starts_with_digits(std::string_view text) noexcept;  // after a sign or a point, if any

struct LogNumber {
  std::size_t length = 0;         // of all that was read
  std::optional<double> value{};  // none for a date, an address, a version or an id
  std::string_view digits{};
  std::string_view unit{};
  bool has_total = false;  // as in "10/900"

  // As a count or an id is written.
  bool is_integer() const noexcept {
    return unit.empty() && digits.find_first_not_of("0123456789,") == std::string_view::npos;
  }
};

// Requires starts_with_digits().
LogNumber read_log_number(std::string_view text, char decimal_mark);

// The first date with a time of day, such as "2026-03-02 09:00:14,370", and its zone. Empty if there is none.
std::string_view find_date(std::string_view text) noexcept;

}  // namespace ringtap::importing
