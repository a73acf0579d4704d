// Sending metrics at intervals, and anomalies and requests' events as logs, to an OpenTelemetry collector.
#pragma once

#include <ringtap/options.hpp>
#include <ringtap/sink.hpp>

#include "pipeline/metrics.hpp"

namespace ringtap::sinks {

// One for each of the three that is in use, so that none delays another.
// Throws std::invalid_argument for a bad URL.
std::vector<std::shared_ptr<Sink>> make_otlp(const OtlpOptions& options, const Properties& process,
                                             const pipeline::MetricsSource& source);

}  // namespace ringtap::sinks
