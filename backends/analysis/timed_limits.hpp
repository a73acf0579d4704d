// The user's limits that are judged by the clock: on a share of requests, on a rate, or over a window of
// time.
#pragma once

#include <ringtap/options.hpp>

#include "analysis/series.hpp"
#include "explain/fault.hpp"

namespace ringtap::analysis {

class TimedLimits {
 public:
  explicit TimedLimits(const Options& /*options*/) {}

  // Every sample of every series. All those of a second come before its close. A late one may be older.
  void add(const Batch& /*batch*/) {}

  // Every request that ends, with the labels of its series: `model` and `experiment`.
  void add_request(const Labels& /*labels*/, explain::Outcome /*outcome*/) {}

  // The second that ends at `time` is over. Appends a fault for each limit that has been passed since, and
  // one that `is_over` when it holds again. Returns whether it must be called for the next second even if
  // nothing comes in that; if not, seconds may be skipped.
  bool close_second(std::int64_t /*time*/, std::vector<explain::Fault>& /*faults*/) { return false; }

  // Nothing more will come.
  void end() {}
};

}  // namespace ringtap::analysis
