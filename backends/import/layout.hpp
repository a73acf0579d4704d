// Working out, from a table's first rows, how it is written and what each of its columns is.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ringtap/schema.hpp>

#include "import/row_reader.hpp"
#include "import/times.hpp"

namespace ringtap::importing {

inline constexpr std::size_t sample_rows = 1000;

enum class ColumnRole : std::uint8_t {
  series,
  step,
  time,
  label,   // it splits the series: by run, by GPU
  metric,  // it names the series of the row's `value`
  unused,
};

struct Column {
  std::string name;  // unique, and never empty
  ColumnRole role = ColumnRole::series;
  std::string reason{};  // why it is unused
  Preset preset = Preset::automatic;
};

// A series that is one column over another, or in percent.
struct Quotient {
  std::string name;
  std::size_t dividend;
  std::optional<std::size_t> divisor;
  Preset preset;
};

struct Columns {
  std::vector<Column> all;
  std::vector<Quotient> quotients;
  char decimal_mark = '.';
  DateOrder date_order = DateOrder::unknown;
  bool has_serial_dates = false;   // the time column counts days, as a spreadsheet does
  bool is_per_epoch = false;       // each row is of a later epoch
  std::vector<std::string> notes;  // what the user should know of these choices
};

// For each column, how many more of its cells are numbers than are text.
std::vector<int> numeric_balance(std::span<const Row> rows);

// There is at least one row. Columns past the end of `header` are numbered.
Columns find_columns(const std::vector<std::string>& header, std::span<const Row> rows, char decimal_mark);

// The last step of find_columns(): changes the roles where the file is a known tool's.
void recognise_exports(Columns& columns, std::span<const Row> rows);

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
