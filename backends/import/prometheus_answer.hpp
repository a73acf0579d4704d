// The answer of Prometheus's /api/v1/query_range, as a stream: each of its series in turn, with its labels.
#pragma once

#include "import/receiver.hpp"

namespace ringtap::importing {

bool is_prometheus_answer(std::string_view start);

// Returns notes on what it left out. Throws InputError, also for an error or an instant query.
std::vector<std::string> read_prometheus_answer(Input& input, SampleReceiver& receiver);

}  // namespace ringtap::importing
