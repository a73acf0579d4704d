// Metrics in Prometheus's text format, version 0.0.4.
#pragma once

#include "export/metrics.hpp"

namespace ringtap::exporters {

// `buckets_per_octave` divides the sketch's 64. A `rank` that is not empty is a label of every sample.
std::string prometheus_text(const Reading& reading, int buckets_per_octave, const std::string& rank);

}  // namespace ringtap::exporters
