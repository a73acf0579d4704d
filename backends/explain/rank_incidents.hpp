// Joining the anomalies of several ranks into incidents. They are matched by step, as clocks may differ.
#pragma once

#include <ringtap/snapshot.hpp>

#include "core/catalogue.hpp"
#include "explain/culprits.hpp"

namespace ringtap::explain {

struct RankAnomaly {
  Anomaly* anomaly;          // with the label `rank`
  std::string_view attempt;  // the same for the ranks of one start of one job
  bool is_effect = false;    // set if another rank's anomaly now stands for it
};

// Tells a fault of one rank from a fault of all. Gives each its `incident` where several ranks have its
// series, and begins its message with its rank.
void find_incidents(std::span<RankAnomaly> anomalies, std::span<const SeriesSummary> series,
                    std::span<const RankState> ranks = {});

// The rest is what that is made of, for a job that still runs.

// The series that a rank has if it could have had this anomaly. It has no label `rank`.
core::SeriesKey common_series(const Anomaly& anomaly);

// Whether they are near enough to be one incident, if they are of one attempt.
bool is_same_fault(const Anomaly& a, const Anomaly& b);

// Whether a rank at this step has had its chance to have the same anomaly.
bool is_well_past(const Anomaly& anomaly, std::int64_t step) noexcept;

// Words the anomalies of one incident. Returns true if the first now stands for all.
bool word_incident(std::span<Anomaly* const> members, Incident incident,
                   std::span<const RankState* const> ranks, bool may_spread = false);

}  // namespace ringtap::explain
