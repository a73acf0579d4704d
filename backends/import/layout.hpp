// Working out, from a table's first rows, how it is written and what each of its columns is.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ringtap/schema.hpp>

#include "import/input.hpp"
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
  std::string_view unit{};  // from a row of units
  bool is_value = false;    // its series are named by the column of metrics

  // Set if the first rows leave open whether it is a label: the one text that it has in them, or none.
  std::optional<std::string> sole_text{};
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
  bool has_serial_dates = false;  // the time column counts days, as a spreadsheet does
  bool is_summary = false;        // the rows are no course of time, so none is odd for where it stands
  std::optional<std::size_t> time_of_day;  // the column that goes with the date
  bool is_per_epoch = false;               // each row is of a later epoch
  std::vector<std::string> notes;          // what the user should know of these choices
};

// For each column, how many more of its cells are numbers than are text.
std::vector<int> numeric_balance(std::span<const Row> rows);

// There is at least one row. Columns past the end of `header` are numbered.
Columns find_columns(const std::vector<std::string>& header, std::span<const Row> rows, char decimal_mark);

// The last steps of find_columns(). They change the roles where the file is a known tool's, and where its
// rows are of several runs.
void recognise_exports(Columns& columns, std::span<const Row> rows);
void find_labels(Columns& columns, std::span<const Row> rows);

// The first of these names that has the role, in any case, and less a unit in brackets.
std::optional<std::size_t> find_column(const Columns& columns, std::initializer_list<std::string_view> names,
                                       ColumnRole role);

// Of a column's cells, at most every other one is new.
bool repeats(std::span<const Row> rows, std::size_t column);

void make_label(Columns& columns, std::size_t column);

// Whether a column with a `sole_text` has turned out to be a label, by this cell of a later row.
bool shows_label(const Column& column, std::string_view cell, bool has_step_advanced);

struct Layout {
  char separator = ',';
  std::uint64_t header_line = 0;    // 0 if there is none
  std::vector<std::string> header;  // as it is written
  Columns columns;
  bool is_all_sampled = false;
  bool is_as_wide_as_header = false;  // in most rows
  bool is_prose = false;              // the rows are too ragged and wordy for a table
};

// Whether the row is a header again, of rows that were appended with other columns.
bool is_later_header(const Row& row, const std::vector<std::string>& header);

// From the input's start. A `decimal_mark` settles what would otherwise be worked out. Throws InputError if
// there are no numbers, or they can be read in two ways.
Layout find_layout(const Input& input, std::optional<char> decimal_mark);

}  // namespace ringtap::importing
