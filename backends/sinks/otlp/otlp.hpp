// Sending metrics at intervals, and anomalies as logs, to an OpenTelemetry collector.
#pragma once

#include <ringtap/options.hpp>
#include <ringtap/sink.hpp>

#include "pipeline/metrics.hpp"

namespace ringtap::sinks {

// One for each signal in use, so that neither delays the other. Throws std::invalid_argument for a bad URL.
std::vector<std::shared_ptr<Sink>> make_otlp(const OtlpOptions& options, const Properties& process,
                                             const pipeline::MetricsSource& source);

}  // namespace ringtap::sinks
