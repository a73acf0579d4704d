// Working out how a CSV file is written, from its first rows: separator, header and decimal mark.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/columns.hpp"

namespace ringtap::importing {

struct Layout {
  char separator = ',';
  std::uint64_t header_line = 0;    // 0 if there is none
  std::vector<std::string> header;  // as it is written
  Columns columns;
};

// `start` is the beginning of the file, or all of it if `is_whole`. A `decimal_mark` settles what would
// otherwise be worked out. Throws InputError if there are no numbers, or they can be read in two ways.
Layout find_layout(std::string_view start, bool is_whole, std::optional<char> decimal_mark);

}  // namespace ringtap::importing
