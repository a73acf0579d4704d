// From a detector's alarm to an anomaly that a person can act on.
#pragma once

#include <cstdint>
#include <limits>

#include "analysis/detector.hpp"
#include "core/catalogue.hpp"

namespace ringtap::analysis {

inline constexpr std::int64_t unknown = std::numeric_limits<std::int64_t>::min();  // a step or a time

struct Sample {
  double value;
  std::int64_t step;
  std::int64_t time;
  std::uint64_t order;  // among the samples of all series
};

AnomalyKind kind_of(Finding finding) noexcept;

Anomaly make_anomaly(const core::SeriesKey& series, std::string_view unit, const Alarm& alarm,
                     const Sample& sample, std::uint64_t row);

// The worst first, with one for each incident that several ranks had.
std::vector<const Anomaly*> worst_first(const std::vector<Anomaly>& anomalies);

}  // namespace ringtap::analysis
