// `ringtap events`: the built-in events, with their fields and units.
#pragma once

#include <ostream>

namespace ringtap::cli {

void list_events(bool as_json, std::ostream& out);

}  // namespace ringtap::cli
