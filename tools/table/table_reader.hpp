// Reading a table file, in constant memory, as a stream of samples.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ringtap::table {

struct Cell {
  std::size_t column;
  const std::string& series;  // the column's name
  double value;
  std::optional<std::int64_t> step;
  std::optional<std::int64_t> time;  // Unix nanoseconds
};

// Calls `visit` for each number, row by row, in the file's order. Returns notes on all that it left out.
// Throws InputError.
std::vector<std::string> read_table(const std::filesystem::path& path, std::optional<char> decimal_mark,
                                    const std::function<void(const Cell&)>& visit);

}  // namespace ringtap::table
