// Reading JSON as a stream of records: JSON Lines, a list of objects, or a document that holds one, as
// Hugging Face's trainer_state.json does in `log_history`.
#pragma once

#include <string>
#include <vector>

#include "import/input.hpp"

namespace ringtap::importing {

inline constexpr std::size_t max_nesting = 64;

// Keys of nested objects are joined with dots. Numbers are as they were written, and null is empty.
struct JsonRecord {
  std::uint64_t line = 0;
  std::vector<std::pair<std::string, std::string>> fields;
};

bool looks_like_json(std::string_view start);

// Returns notes on what it left out. Throws InputError.
std::vector<std::string> read_json(Input& input, const std::function<void(JsonRecord&)>& visit);

}  // namespace ringtap::importing
