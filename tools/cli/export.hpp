// `ringtap export`: a recording's events, of all processes in time order, filtered.
#pragma once

#include <limits>
#include <ostream>

#include "cli/printers.hpp"
#include "recording/run_directory.hpp"

namespace ringtap::cli {

// Times are Unix nanoseconds.
struct Filter {
  EventPatterns names{};  // of events, or of the series of values and scopes; none selects all
  std::int64_t since = 0;
  std::int64_t until = std::numeric_limits<std::int64_t>::max();  // exclusive
  std::optional<std::int64_t> last{};                             // nanoseconds before the run's last event

  bool selects(std::string_view name) const noexcept;
  bool covers(std::int64_t time) const noexcept { return time >= since && time < until; }
};

// With `last` turned into a `since`.
Filter anchored(Filter filter, const recording::StoredRun& run);

// What its series are named after: the name of its Series, or else its own.
std::string stem_of(const Event& event);
std::string series_name(const Event& event, const FieldSchema& measurement);

// A date and time, or Unix time. Throws std::invalid_argument.
std::int64_t parse_time(std::string_view text);

// Seconds, or a number with ms, s, min, h or d. Throws std::invalid_argument.
std::int64_t parse_duration(std::string_view text);

// Returns notes on what is missing from the recording. It stops early if `out` fails.
std::vector<std::string> export_events(const recording::StoredRun& run, Filter filter, Format format,
                                       std::ostream& out);

}  // namespace ringtap::cli
