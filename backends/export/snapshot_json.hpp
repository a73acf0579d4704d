// A snapshot as the JSON report, which is also what Python's results are made of.
#pragma once

#include <ostream>

#include <ringtap/snapshot.hpp>

#include "export/json.hpp"

namespace ringtap::exporters {

// The members of the object `further` come last.
void write_json(const Snapshot& snapshot, const Json& further, std::ostream& out);

}  // namespace ringtap::exporters
