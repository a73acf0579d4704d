// Telling a fault of one rank from a fault of all. Anomalies are matched by step, as clocks may differ.
#pragma once

#include <span>

#include <ringtap/snapshot.hpp>

namespace ringtap::explain {

struct RankAnomaly {
  Anomaly* anomaly;          // with the label `rank`
  std::string_view attempt;  // the same for the ranks of one start of one job
};

// Gives each its `incident` where several ranks have its series, and begins its message with its rank.
void find_incidents(std::span<const RankAnomaly> anomalies, std::span<const SeriesSummary> series);

}  // namespace ringtap::explain
