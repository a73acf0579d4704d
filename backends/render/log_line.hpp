// An event as one readable line.
#pragma once

#include <ringtap/event.hpp>

namespace ringtap::render {

// From the schema's wording, or else from its fields. Safe to print.
std::string log_line(const Event& event);

}  // namespace ringtap::render
