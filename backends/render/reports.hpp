// The reports of a snapshot and of a forecast.
#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include <ringtap/snapshot.hpp>

#include "opmodel/forecast.hpp"

namespace ringtap::render {

enum class JsonParts : std::uint8_t {
  report,
  with_text,  // and the readable report
  whole,      // and all else that a Snapshot has
};

// docs/command.md specifies it. Python's results are made of it too.
void write_json(const Snapshot& snapshot, JsonParts parts, std::ostream& out);

// A forecast, for people and as JSON.
void write_text(const opmodel::Forecast& forecast, std::ostream& out);
void write_json(const opmodel::Forecast& forecast, bool with_text, std::ostream& out);

using Cells = std::vector<std::string>;

// Rows of text as columns, for a terminal. `alignment` has '<' or '>' for each column. A cell of more than
// `widest` characters widens only its own row.
std::string in_columns(const std::vector<Cells>& rows, std::string_view alignment,
                       std::size_t widest = std::string::npos);

}  // namespace ringtap::render
