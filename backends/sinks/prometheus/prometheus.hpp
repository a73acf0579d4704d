// Metrics in Prometheus's text format, version 0.0.4, and the /metrics endpoint that serves them.
#pragma once

#include <ringtap/options.hpp>
#include <ringtap/sink.hpp>

#include "pipeline/metrics.hpp"

namespace ringtap::sinks {

// `buckets_per_octave` divides the sketch's 64. A `rank` that is not empty is a label of every sample.
std::string prometheus_text(const pipeline::Reading& reading, int buckets_per_octave, std::string_view rank);

// Takes the port, or throws std::system_error. Returns the sink, and that port.
std::pair<std::shared_ptr<Sink>, std::uint16_t> make_prometheus(const PrometheusOptions& options,
                                                                const Properties& process,
                                                                pipeline::MetricsSource source);

}  // namespace ringtap::sinks
