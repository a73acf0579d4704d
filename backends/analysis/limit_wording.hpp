// What a timed limit reports when it is passed, and when it holds again.
#pragma once

#include "core/catalogue.hpp"
#include "detect/timed_bound.hpp"

namespace ringtap::analysis {

// What a bound is on.
struct LimitSubject {
  core::SeriesKey key;
  std::string unit{};     // of its values; for a rate, the limit's own, such as "/min"
  std::uint64_t row = 0;  // of its latest sample
  std::optional<std::int64_t> step{};
};

Anomaly limit_anomaly(const LimitSubject& subject, const detect::TimedBound::Terms& terms,
                      const detect::TimedBound::Change& change);

}  // namespace ringtap::analysis
