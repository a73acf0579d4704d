// A forecast, for people and as JSON.
#pragma once

#include <ostream>

#include "opmodel/forecast.hpp"

namespace ringtap::render {

void write_text(const opmodel::Forecast& forecast, std::ostream& out);
void write_json(const opmodel::Forecast& forecast, bool with_text, std::ostream& out);

}  // namespace ringtap::render
