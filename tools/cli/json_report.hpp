// An analysis as one JSON object. docs/command.md specifies it: keys may be added, and never changed.
#pragma once

#include <ostream>

#include "cli/analyze.hpp"

namespace ringtap::cli {

void write_json(const Analysis& analysis, std::ostream& out, bool with_text = false);

}  // namespace ringtap::cli
