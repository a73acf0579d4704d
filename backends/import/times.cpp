#include "import/times.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <string>

#include <date/date.h>

#include "core/text.hpp"
#include "import/numbers.hpp"

namespace ringtap::importing {
namespace {

using std::chrono::nanoseconds;

constexpr double latest_second = 9e9;  // the year 2255, just inside an int64_t of nanoseconds

// Reads the start of `text` by one of date::parse's formats, and takes that off.
template <class... Values>
bool read(std::string_view& text, const char* format, Values&... values) {
  static thread_local std::istringstream stream;  // making a stream costs more than parsing
  if (stream.getloc() != std::locale::classic()) stream.imbue(std::locale::classic());  // not the host's
  stream.clear();
  stream.str(std::string{text});
  if (!date::from_stream(stream, format, values...)) return false;
  text.remove_prefix(text.size() -
                     static_cast<std::size_t>(std::max<std::streamsize>(stream.rdbuf()->in_avail(), 0)));
  return true;
}

// What follows a date: nothing, or a time of day with an optional zone.
std::optional<nanoseconds> parse_time_of_day(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of("T, "), text.size()));
  for (const std::string_view utc : {"Z", "UTC", "GMT"}) {
    if (text.ends_with(utc)) text = core::trim(text.substr(0, text.size() - utc.size()));
  }
  if (text.empty()) return nanoseconds{0};
  // Where %S finds no digit, the library rounds a number that it has not set. Many digits overflow it.
  for (std::string_view rest = text; rest.find(':') != std::string_view::npos;) {
    rest.remove_prefix(rest.find(':') + 1);
    const std::size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    if (digits == 0 || digits > 2) return std::nullopt;
  }
  for (const char* format : {"%H:%M:%S", "%H:%M", "%H:%M:%S %Ez", "%H:%M:%S %z", "%I:%M:%S %p", "%I:%M %p"}) {
    std::string_view rest = text;
    nanoseconds time{};
    std::string* no_abbreviation = nullptr;
    std::chrono::minutes offset{0};
    std::chrono::minutes* into_offset = &offset;
    if (read(rest, format, time, no_abbreviation, into_offset) && rest.empty()) return time - offset;
  }
  return std::nullopt;
}

template <std::size_t size>
std::optional<std::int64_t> parse_with(std::string_view cell, const std::array<const char*, size>& formats) {
  constexpr int first_year = 1700;  // so that %Y does not take the "12" of 12/01/24
  constexpr int last_year = 2250;
  for (const char* format : formats) {
    std::string_view rest = cell;
    date::year_month_day day{};
    if (!read(rest, format, day) || !day.ok() || int{day.year()} < first_year || int{day.year()} > last_year)
      continue;
    if (const auto time = parse_time_of_day(rest))
      return (date::sys_days{day} + *time).time_since_epoch().count();
  }
  return std::nullopt;
}

}  // namespace

std::optional<ParsedDate> parse_date(std::string_view cell, DateOrder order) {
  constexpr std::size_t longest = 64;  // bytes
  if (cell.size() > longest || cell.find_first_of("0123456789") == std::string_view::npos)
    return std::nullopt;
  constexpr std::array certain{"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",  "%d.%m.%Y", "%d.%m.%y",     "%d %b %Y",
                               "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%Y%m%d"};
  if (const auto time = parse_with(cell, certain)) return ParsedDate{*time, DateOrder::unknown, false};

  const auto day_first = parse_with(cell, std::array{"%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"});
  const auto month_first = parse_with(cell, std::array{"%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"});
  if (day_first && month_first) {
    return ParsedDate{order == DateOrder::day_first ? *day_first : *month_first, DateOrder::unknown,
                      *day_first != *month_first};
  }
  if (day_first) return ParsedDate{*day_first, DateOrder::day_first, false};
  if (month_first) return ParsedDate{*month_first, DateOrder::month_first, false};
  return std::nullopt;
}

std::optional<std::int64_t> TimeReader::read(std::string_view text) {
  constexpr std::size_t point = std::string_view{"2026-03-02T09:15:04"}.size();
  std::string_view second = text;
  std::string_view zone;
  std::int64_t fraction = 0;
  if (text.size() > point && text[point] == '.' && text[point - 3] == ':' && text[point - 6] == ':') {
    second = text.substr(0, point);
    zone = text.substr(point + 1);
    for (std::int64_t unit = 100'000'000; !zone.empty() && is_digit(zone.front()); unit /= 10) {
      fraction += unit * (zone.front() - '0');
      zone.remove_prefix(1);
    }
  }
  if (!second_.starts_with(second) || std::string_view{second_}.substr(second.size()) != zone) {
    const auto date = parse_date(second_.assign(second).append(zone), DateOrder::unknown);
    time_ = date && !date->is_ambiguous ? std::optional{date->time} : std::nullopt;
  }
  return time_ ? std::optional{*time_ + fraction} : std::nullopt;
}

std::optional<std::int64_t> time_from_serial_date(double days) noexcept {
  constexpr double year_1970 = 25'569;  // days since 30 December 1899
  constexpr double year_2100 = 73'051;
  if (!(days >= year_1970 && days < year_2100)) return std::nullopt;
  return std::llround((days - year_1970) * 86'400'000) * 1'000'000;  // spreadsheets keep milliseconds
}

std::optional<std::int64_t> time_from_number(double number) noexcept {
  for (const double per_second : {1.0, 1e3, 1e6, 1e9}) {
    if (std::abs(number) < latest_second * per_second) return std::llround(number * (1e9 / per_second));
  }
  return std::nullopt;
}

Time parse_time(std::string_view text) {
  const auto number = parse_number(core::trim(text), '.');
  if (const auto time = number ? time_from_number(*number) : std::nullopt) return Time{nanoseconds{*time}};
  const auto date = parse_date(core::trim(text), DateOrder::unknown);
  if (date && !date->is_ambiguous) return Time{nanoseconds{date->time}};
  throw std::invalid_argument{core::quote(text) + (date ? " could be two days" : " is no time") +
                              "; write 2026-03-02T09:15:04 (UTC unless it has an offset), or Unix seconds"};
}

nanoseconds parse_duration(std::string_view text) {
  constexpr double longest = 1e18;  // nanoseconds
  constexpr std::array units{std::pair{"ms", 1e6}, std::pair{"s", 1e9},    std::pair{"min", 60e9},
                             std::pair{"m", 60e9}, std::pair{"h", 3600e9}, std::pair{"d", 86'400e9},
                             std::pair{"", 1e9}};
  const std::string spelled = core::lower_case(core::trim(text));
  for (const auto& [unit, length] : units) {
    if (!spelled.ends_with(unit)) continue;
    const auto number =
        parse_number(core::trim(std::string_view{spelled}.substr(0, spelled.rfind(unit))), '.');
    if (number && *number >= 0)
      return nanoseconds{static_cast<std::int64_t>(std::min(*number * length, longest))};
  }
  throw std::invalid_argument{core::quote(text) + " is no duration; write a number with ms, s, min, h or d"};
}

}  // namespace ringtap::importing
