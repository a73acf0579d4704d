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

}  // namespace ringtap::explain
