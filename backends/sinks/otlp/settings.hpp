// Where and how OTLP is sent: from the options, and the OTEL_* variables of OpenTelemetry's specification.
#pragma once

#include <ringtap/options.hpp>

#include "sinks/net/transport.hpp"

namespace ringtap::sinks {

struct OtlpSettings {
  std::optional<net::Destination> metrics;  // absent if that signal is switched off
  std::optional<net::Destination> logs;
  std::chrono::milliseconds interval;
  Labels resource;
  Time started;
  std::string gen_ai_operation;
  std::string gen_ai_provider;
  std::string rank;  // an attribute of every point, unless it is empty
  std::size_t max_request_bytes;
  bool is_delta;
};

// Those variables may be meant for another SDK in the process. So, as the specification asks, a value that
// cannot be used gets a warning, and is no error.
OtlpSettings read_otlp_settings(const OtlpOptions& options, const Properties& process);

}  // namespace ringtap::sinks
