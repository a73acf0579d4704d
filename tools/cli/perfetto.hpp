// Events as a Perfetto trace: spans are slices, measurements are counters, and the rest are instants.
#pragma once

#include "cli/printers.hpp"

namespace ringtap::cli {

std::unique_ptr<Printer> make_perfetto_printer(std::ostream& out);

}  // namespace ringtap::cli
