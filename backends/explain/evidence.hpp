// Gathering evidence from series: which scope took the time that was lost, and what else moved at that time.
#pragma once

#include <span>

#include <ringtap/anomaly.hpp>

#include "core/catalogue.hpp"
#include "detect/timeline.hpp"

namespace ringtap::explain {

inline constexpr std::size_t most_evidence = 5;  // of an anomaly

// A series that can be asked.
struct Witness {
  const core::SeriesKey& key;
  std::string_view unit;
  SeriesRole role;
  std::optional<double> seconds_per_unit;
  const detect::Timeline& timeline;
};

// A place in the stream: the first sample that has at least this order and this time.
struct Mark {
  std::uint64_t order = 0;
  std::int64_t time = detect::no_time;
};

inline constexpr Mark the_end{~std::uint64_t{0}};

// When a fault was, and what it is to be compared with.
struct Episode {
  Mark usual_from;
  Mark usual_to;  // from here on a cause may have been at work
  Mark onset;
  Mark now;
  std::int64_t began = detect::no_time;

  // Of a slowdown. `lost` is 0 for any other fault.
  double lost = 0;    // in seconds
  double scale = 0;   // the work done since the onset, as a multiple of that in the usual stretch
  double growth = 1;  // of the time for each piece of work: a part of it that has the blame has grown more
};

// The totals of a series between two marks.
struct Stretch {
  double count = 0;
  double sum = 0;
  double highest = 0;

  double mean() const noexcept { return sum / count; }
};
Stretch stretch_of(std::span<const detect::Timeline::Cell> cells, Mark from, Mark to) noexcept;

// Of a fault in the last `samples` of a series, up to `now`. Nothing if there is too little before them.
std::optional<Episode> episode_of(const Witness& effect, double samples, Mark now, bool is_slowdown);

// Of a fault between two times.
Episode episode_between(std::int64_t began, std::int64_t now, bool is_slowdown) noexcept;

// Adds what stands out among `others`, after the anomaly's own evidence but before its requests, and keeps
// the first five. Then the message names the first, if that is clear.
void add_evidence(Anomaly& anomaly, const std::optional<Episode>& episode, std::span<const Witness> others);

// To four digits, which the rounding of a sum does not reach.
double figure(double number);

// `key="value"`, safe to print.
std::string tag_text(const Labels& tag);

}  // namespace ringtap::explain
