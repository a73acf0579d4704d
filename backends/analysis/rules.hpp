// Rules and limits as text, which the environment, the command line and recordings share.
//
//   reward=general    reward=zscore:3    cache_fill=ratio:0.8    payoff=role:reward
//   accuracy<0.5      request.duration:p99>200ms:critical
//   request.duration:p99>200ms for 5min    *:failures>1% over 10min    heartbeat:rate<1/min
//
// All that parses or checks throws std::invalid_argument, which says what to write.
#pragma once

#include <string>
#include <vector>

#include <ringtap/options.hpp>

namespace ringtap::analysis {

// Of a limit's `window` and `lasting`: a month's promise.
inline constexpr std::chrono::days longest_limit_time{30};

SeriesRule parse_rule(std::string_view text);
Limit parse_limit(std::string_view text);
Severity parse_severity(std::string_view text);

// The inverse of parsing. A rule or a limit that sets two things gives two texts.
std::vector<std::string> spell(const SeriesRule& rule);
std::vector<std::string> spell(const Limit& limit);

void check(const SeriesRule& rule);
void check(const Limit& limit);

// Its `series` is then a model's name.
inline bool is_on_requests(const Limit& limit) noexcept {
  return limit.measure == Measure::failures || limit.measure == Measure::cancellations;
}

// Such a limit is judged by the clock, by TimedLimits. Any other is judged at each sample, by its series.
inline bool is_timed(const Limit& limit) noexcept {
  return limit.measure != Measure::value || limit.window.count() != 0 || limit.lasting.count() != 0;
}

// The time that a rate's unit names: 60 for "/min", and 1 for none.
std::optional<double> seconds_of_rate(std::string_view unit);

}  // namespace ringtap::analysis
