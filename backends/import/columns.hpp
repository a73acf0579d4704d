// Working out what each column of a table is, from its name and its first rows.
#pragma once

#include <optional>
#include <span>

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
  std::vector<std::string> notes;  // what the user should know of these choices
};

// For each column, how many more of its cells are numbers than are text.
std::vector<int> numeric_balance(std::span<const Row> rows);

// There is at least one row. Columns past the end of `header` are numbered.
Columns find_columns(const std::vector<std::string>& header, std::span<const Row> rows, char decimal_mark);

}  // namespace ringtap::importing
