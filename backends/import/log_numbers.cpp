#include "import/log_numbers.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "import/numbers.hpp"

namespace ringtap::importing {
namespace {

char char_at(std::string_view text, std::size_t at) noexcept { return at < text.size() ? text[at] : '\0'; }

bool is_one_of(char c, std::string_view some) noexcept { return some.find(c) != std::string_view::npos; }

std::size_t past_digits(std::string_view text, std::size_t at) noexcept {
  while (is_digit(char_at(text, at))) ++at;
  return at;
}

std::size_t past_spaces(std::string_view text, std::size_t at) noexcept {
  while (char_at(text, at) == ' ') ++at;
  return at;
}

// Whether one of `marks` is there, with a digit after it.
bool joins_digits(std::string_view text, std::size_t at, std::string_view marks) noexcept {
  return is_digit(char_at(text, at + 1)) && is_one_of(text[at], marks);
}

std::size_t numeral_length(std::string_view text) noexcept {
  std::size_t at = past_digits(text, is_one_of(text.front(), "+-") ? 1 : 0);
  while (joins_digits(text, at, ".,")) at = past_digits(text, at + 1);
  if (char_at(text, at) == '.' && char_at(text, at + 1) == 'e' && joins_digits(text, at + 2, "+-"))
    ++at;  // NumPy's 1.e-05
  if (joins_digits(text, at, "eE")) return past_digits(text, at + 1);
  const bool has_exponent = is_one_of(char_at(text, at), "eE") && joins_digits(text, at + 1, "+-");
  return has_exponent ? past_digits(text, at + 2) : at;
}

// Past the "/ 900" of "10/ 900", or `at` if there is none. "03/02 09:00" and "03/02/2026" are dates.
std::size_t past_total(std::string_view text, std::size_t at) noexcept {
  const std::size_t slash = past_spaces(text, at);
  const std::size_t total = past_spaces(text, slash + 1);
  if (char_at(text, slash) != '/' || !is_digit(char_at(text, total))) return at;
  const std::size_t end = total + numeral_length(text.substr(total));
  const bool is_date =
      joins_digits(text, end, "/") || (joins_digits(text, end, " ") && joins_digits(text, end + 3, ":"));
  return is_date ? at : end;
}

// "img/s" is one, and "train/loss" is not.
bool is_log_unit(std::string_view word) noexcept {
  constexpr auto bases = std::to_array<std::string_view>(
      {"s", "sec", "second", "min", "step", "it", "iter", "batch", "epoch", "token"});
  const std::size_t slash = word.find('/');
  if (slash == std::string_view::npos) return !known_unit(word).empty();
  word.remove_prefix(slash + 1);
  return std::ranges::count(bases, word.substr(0, word.find('/'))) != 0;
}

// "1m 30s" or "1h2m3.5s". Its length is 0 for anything else.
LogNumber read_hours_and_minutes(std::string_view text) {
  LogNumber time{0, 0, {}, "s"};
  std::size_t parts = 0;
  for (const auto& [letter, seconds] : {std::pair{'h', 3600}, std::pair{'m', 60}, std::pair{'s', 1}}) {
    const std::size_t start = time.length + (parts != 0 && char_at(text, time.length) == ' ' ? 1 : 0);
    if (!is_digit(char_at(text, start))) break;
    const std::size_t end = start + numeral_length(text.substr(start));
    const auto amount = char_at(text, end) == letter && !is_word_start(char_at(text, end + 1))
                            ? parse_number(text.substr(start, end - start), '.')
                            : std::nullopt;
    if (!amount) continue;
    time = {end + 1, time.value.value_or(0) + *amount * seconds, text.substr(0, end), "s"};
    ++parts;
  }
  return parts > 1 ? time : LogNumber{};
}

// "12 ms" has one. In "12 ms/batch 3.4" and "12 min=3" the word is the next number's name.
std::string_view spaced_unit(std::string_view rest) {
  if (!rest.starts_with(' ')) return {};
  rest.remove_prefix(1);
  const std::string_view word = rest.substr(0, rest.starts_with('%') ? 1 : word_length(rest));
  if (!is_log_unit(word)) return {};
  rest.remove_prefix(past_spaces(rest, word.size()));
  const bool is_name = word != "%" && (is_one_of(char_at(rest, 0), ":=") || starts_with_digits(rest) ||
                                       nonfinite_length(rest) != 0);
  return is_name ? std::string_view{} : word;
}

LogNumber no_number(std::string_view text, std::size_t at) noexcept {
  while (is_word_start(char_at(text, at)) || is_digit(char_at(text, at)) || joins_digits(text, at, ":,./-+"))
    ++at;
  return {at};
}

}  // namespace

std::size_t word_length(std::string_view text) noexcept {
  const auto is_inner = [&](std::size_t at) {
    return is_word_start(char_at(text, at)) || is_digit(char_at(text, at));
  };
  if (!is_word_start(char_at(text, 0))) return 0;
  std::size_t at = 1;
  while (is_inner(at) || (is_inner(at + 1) && is_one_of(text[at], "/.-@"))) ++at;
  return text.substr(at).starts_with("'s ") ? at + 2 : at;
}

bool starts_with_digits(std::string_view text) noexcept {
  const std::size_t at = char_at(text, 0) == '+' || char_at(text, 0) == '-' ? 1 : 0;
  return is_digit(char_at(text, at)) || joins_digits(text, at, ".");
}

std::size_t nonfinite_length(std::string_view text) {
  const std::size_t sign = is_one_of(char_at(text, 0), "+-") ? 1 : 0;
  if (!is_one_of(char_at(text, sign), "nNiI")) return 0;
  const bool has_mean = joins_digits(text, sign + 3, "/");  // "nan/2.7"
  const std::string word = core::lower_case(text.substr(sign, has_mean ? 3 : word_length(text.substr(sign))));
  return word == "nan" || word == "inf" || word == "infinity" ? sign + word.size() : 0;
}

LogNumber read_log_number(std::string_view text, char decimal_mark) {
  constexpr std::size_t longest_odd_unit = 3;
  if (const std::size_t length = nonfinite_length(text); length != 0)
    return {length, parse_number(text.substr(0, length), '.'), text.substr(0, length)};
  if (const LogNumber time = read_hours_and_minutes(text); time.length != 0) return time;
  LogNumber number{numeral_length(text)};
  number.digits = text.substr(0, number.length);
  number.value = parse_number(number.digits, decimal_mark);
  if (!number.value) return number;
  if (const std::size_t end = past_total(text, number.length); end != number.length) {
    number.length = end;
    number.has_total = number.is_integer();  // and "2.5/2.7" is a loss with its mean
    return number;
  }
  if (joins_digits(text, number.length, ":/-_")) return no_number(text, number.length);

  const std::string_view suffix = text.substr(
      number.length, char_at(text, number.length) == '%' ? 1 : word_length(text.substr(number.length)));
  number.length += suffix.size();
  if (const std::optional<double> scale = suffix == "B" && !number.is_integer() ? 1e9 : scale_of(suffix)) {
    *number.value *= *scale;
    number.digits = text.substr(0, number.length);
  } else if (is_log_unit(suffix) || (suffix.size() <= longest_odd_unit && !number.is_integer())) {  // "1.5x"
    number.unit = suffix;
  } else if (!suffix.empty()) {
    return no_number(text, number.length);
  }
  if (number.unit.empty()) {
    number.unit = spaced_unit(text.substr(number.length));
    if (!number.unit.empty()) number.length += 1 + number.unit.size();
  }
  if (const std::string_view known = known_unit(number.unit); !known.empty()) number.unit = known;
  return number;
}

std::string_view find_date(std::string_view text) noexcept {
  constexpr std::size_t day = std::string_view{"2026-03-02"}.size();
  constexpr std::size_t hour = std::string_view{"2026-03-02 09"}.size();
  const auto is_of_day = [](char c) { return is_digit(c) || c == '-' || c == '/' || c == '.'; };
  for (std::size_t colon = hour - 1; (colon = text.find(':', colon + 1)) != std::string_view::npos;) {
    const std::string_view date = text.substr(colon - hour);
    if (!joins_digits(date, hour, ":") || !joins_digits(date, hour + 3, ":") ||
        !joins_digits(date, day, " T") || !std::ranges::all_of(date.substr(0, day), is_of_day))
      continue;
    std::size_t end = hour;
    while (joins_digits(date, end, ":.,+-")) end = past_digits(date, end + 1);
    return date.substr(0, end);
  }
  return {};
}

}  // namespace ringtap::importing
