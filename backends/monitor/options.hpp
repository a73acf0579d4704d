// Checking Options.
#pragma once

#include <ringtap/options.hpp>

namespace ringtap::monitor {

// Throws std::invalid_argument, which names the option and what it can be.
void validate(const Options& options);

}  // namespace ringtap::monitor
