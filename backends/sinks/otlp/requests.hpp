// OTLP's messages. The field numbers are those of opentelemetry-proto.
#pragma once

#include <span>

#include "render/metric_families.hpp"
#include "sinks/otlp/settings.hpp"

namespace ringtap::sinks {

struct OtlpRequest {
  std::string body;
  std::uint64_t items;  // data points or log records
};

// Both give as many requests as keep each within the settings' size. The totals are those from `start` on.
std::vector<OtlpRequest> metrics_requests(const render::MetricSet& metrics, const OtlpSettings& settings,
                                          Time start, Time now);
std::vector<OtlpRequest> logs_requests(std::span<const Anomaly> anomalies, const OtlpSettings& settings,
                                       Time now);

struct PartialSuccess {
  std::int64_t rejected = 0;
  std::string message{};
};

// From the body of an answer to either. One that cannot be read rejects nothing.
PartialSuccess partial_success_in(const std::string& reply);

}  // namespace ringtap::sinks
