// Sending metrics at intervals, and anomalies as logs, to an OpenTelemetry collector.
#pragma once

#include "export/origin.hpp"
#include "export/outlet.hpp"

namespace ringtap::exporters {

// One for each signal that is on, so that neither holds the other up. Throws std::invalid_argument for a bad
// URL.
std::vector<std::unique_ptr<Outlet>> make_otlp(const OtlpOptions& options, const Origin& origin);

}  // namespace ringtap::exporters
