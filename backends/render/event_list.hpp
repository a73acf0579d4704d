// The list of built-in events, with their fields and units.
#pragma once

#include <ostream>

namespace ringtap::render {

void list_events(bool as_json, std::ostream& out);

}  // namespace ringtap::render
