// A snapshot as the JSON report, which docs/command.md specifies. Python's results are made of it too.
#pragma once

#include <ostream>

#include <ringtap/snapshot.hpp>

namespace ringtap::render {

enum class JsonParts : std::uint8_t {
  report,
  with_text,  // and the readable report
  whole,      // and all else that a Snapshot has
};

void write_json(const Snapshot& snapshot, JsonParts parts, std::ostream& out);

}  // namespace ringtap::render
