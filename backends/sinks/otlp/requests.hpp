// OTLP's messages. The field numbers are those of opentelemetry-proto.
#pragma once

#include <span>

#include "pipeline/metrics.hpp"
#include "sinks/otlp/settings.hpp"

namespace ringtap::sinks {

struct OtlpRequest {
  std::string body;
  std::uint64_t items;  // data points or log records
};

// Cumulative, and in as many requests as keep each to about 2 MiB. A collector's default limit is larger.
std::vector<OtlpRequest> metrics_requests(const pipeline::Reading& reading, const OtlpSettings& settings,
                                          Time now);

OtlpRequest logs_request(std::span<const Anomaly> anomalies, const OtlpSettings& settings, Time now);

struct PartialSuccess {
  std::int64_t rejected = 0;
  std::string message{};
};

// From the body of an answer to either. One that cannot be read rejects nothing.
PartialSuccess partial_success_in(const std::string& reply);

}  // namespace ringtap::sinks
