// From detectors' alarms to incidents, and to sentences that a person can act on.
#pragma once

#include <span>

#include <ringtap/snapshot.hpp>

#include "detect/alarm.hpp"

namespace ringtap::explain {

AnomalyKind kind_of(detect::Finding finding) noexcept;

// For an anomaly that has all but its message.
std::string message_for(const Anomaly& anomaly, const detect::Alarm& alarm, SeriesRole role,
                        std::string_view unit);

// The worst first, with one for each incident that several ranks had.
std::vector<const Anomaly*> worst_first(const std::vector<Anomaly>& anomalies);

struct RankAnomaly {
  Anomaly* anomaly;          // with the label `rank`
  std::string_view attempt;  // the same for the ranks of one start of one job
};

// Tells a fault of one rank from a fault of all, matching anomalies by step, as clocks may differ.
// Gives each its `incident` where several ranks have its series, and begins its message with its rank.
void find_incidents(std::span<const RankAnomaly> anomalies, std::span<const SeriesSummary> series);

}  // namespace ringtap::explain
