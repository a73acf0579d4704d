// OTLP's log records, each as an item for a Packer. `now` is when it was observed.
#pragma once

#include <ringtap/anomaly.hpp>

#include "sinks/otlp/open_requests.hpp"

namespace ringtap::sinks {

// One that has `ended` is an incident's end.
std::string log_record(const Anomaly& anomaly, Time now);

std::string log_record(const Event& event, const OpenRequests::Origin& origin, Time now);

}  // namespace ringtap::sinks
