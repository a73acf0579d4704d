// A fault that lasts, as a watch reports it: when it is found, when it is clearly worse, and when it is over.
#pragma once

#include <ringtap/anomaly.hpp>

#include "core/catalogue.hpp"

namespace ringtap::explain {

// How a request ended.
enum class Outcome : std::uint8_t { completed, cancelled, failed };

// What kind of trouble it is. That decides which faults are one incident.
enum class Trouble : std::uint8_t {
  other,       // it stands alone, as a limit that was passed does
  timing,      // of a series that is no request's
  congestion,  // requests in general are slow, or get no answer
  failures,    // requests in general fail, or are cancelled
  few,         // those of one tag do, or single ones hang
};

struct Fault {
  // With its `time`, and `began` if that is known. Of one that is over, only the series and its labels count.
  Anomaly anomaly;
  std::string watch{};  // tells apart the watches of one series
  bool is_over = false;
  Trouble trouble = Trouble::other;
  std::chrono::seconds window{};  // of a limit: what passed it came up to this long before it `began`

  static Fault over(const core::SeriesKey& key, std::string watch) {
    Fault fault{{}, std::move(watch), true};
    fault.anomaly.series = key.name;
    fault.anomaly.labels = key.labels;
    return fault;
  }
};

}  // namespace ringtap::explain
