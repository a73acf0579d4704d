// From a detector's alarm to a sentence that a person can act on.
#pragma once

#include "detect/detector.hpp"

namespace ringtap::explain {

AnomalyKind kind_of(detect::Finding finding) noexcept;

// For an anomaly that has all but its message.
std::string message_for(const Anomaly& anomaly, const detect::Alarm& alarm, std::string_view unit);

// The worst first, with one for each incident that several ranks had.
std::vector<const Anomaly*> worst_first(const std::vector<Anomaly>& anomalies);

}  // namespace ringtap::explain
