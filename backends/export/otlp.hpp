// Sending metrics at intervals, and anomalies as logs, to an OpenTelemetry collector.
#pragma once

#include "export/origin.hpp"
#include "export/outlet.hpp"

namespace ringtap::exporters {

// Null if both signals are switched off. Throws std::invalid_argument for a bad URL.
std::unique_ptr<Outlet> make_otlp(const OtlpOptions& options, const Origin& origin);

}  // namespace ringtap::exporters
