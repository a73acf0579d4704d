// Times as files spell them. One with no zone is taken to be UTC.
#pragma once

#include <ringtap/event.hpp>

namespace ringtap::importing {

// Day and month can each come first, and a file must show which.
enum class DateOrder { unknown, day_first, month_first };

struct ParsedDate {
  std::int64_t time;  // Unix nanoseconds
  DateOrder shows;    // the order that this date proves, if any
  bool is_ambiguous;  // with the other order it would be another day
};

// A date, with or without a time of day. An ambiguous one is read in `order`.
std::optional<ParsedDate> parse_date(std::string_view cell, DateOrder order);

// Reads many dates that are close to each other. Parsing one is slow, so for ISO 8601 that is done once for
// each second.
class TimeReader {
 public:
  // Unix nanoseconds. Nothing for a date that is ambiguous.
  std::optional<std::int64_t> read(std::string_view text);

 private:
  std::string second_;  // the last, without its fraction
  std::optional<std::int64_t> time_;
};

// Unix nanoseconds from a spreadsheet's serial date, in days, if that falls in the years 1970 to 2099.
std::optional<std::int64_t> time_from_serial_date(double days) noexcept;

// Unix nanoseconds from seconds, or from milli-, micro- or nanoseconds if it is too large to be seconds.
std::optional<std::int64_t> time_from_number(double number) noexcept;

// As users type them in a filter; both throw std::invalid_argument. A time is a date or Unix time, and a
// duration is seconds, or a number with ms, s, min, h or d.
Time parse_time(std::string_view text);
std::chrono::nanoseconds parse_duration(std::string_view text);

}  // namespace ringtap::importing
