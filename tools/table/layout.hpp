// Working out how a table is written, from its first rows: separator, header, and what each column is.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "table/times.hpp"

namespace ringtap::table {

enum class ColumnRole { series, step, time, text, row_numbers };

struct Column {
  std::string name;  // unique, and never empty
  ColumnRole role = ColumnRole::series;
};

struct Layout {
  char separator = ',';
  char decimal_mark = '.';
  DateOrder date_order = DateOrder::unknown;
  bool has_serial_dates = false;    // the time column counts days, as a spreadsheet does
  std::uint64_t header_line = 0;    // 0 if there is none
  std::vector<std::string> header;  // as it is written
  std::vector<Column> columns;
  std::vector<std::string> notes;  // what the user should know of these choices
};

// `start` is the beginning of the file, or all of it if `is_whole`. A `decimal_mark` settles what would
// otherwise be worked out. Throws InputError if there are no numbers, or they can be read in two ways.
Layout find_layout(std::string_view start, bool is_whole, std::optional<char> decimal_mark);

}  // namespace ringtap::table
