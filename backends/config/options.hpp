// Reading and checking Options, by their table.
#pragma once

#include <ringtap/options.hpp>

namespace ringtap::config {

// The options that take effect: with the environment's rules and limits before its own. Throws
// std::invalid_argument, which names the option and what it can be.
Options resolve(Options options);

// Whether an OTEL_* variable names an endpoint, and none switches the SDK off.
bool is_otlp_in_environment();

}  // namespace ringtap::config
