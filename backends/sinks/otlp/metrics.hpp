// OTLP's requests for metrics.
#pragma once

#include "render/metric_families.hpp"
#include "sinks/otlp/requests.hpp"

namespace ringtap::sinks {

// The totals are those from `start` on.
std::vector<OtlpRequest> metrics_requests(const render::MetricSet& metrics, const OtlpSettings& settings,
                                          Time start, Time now);

}  // namespace ringtap::sinks
