#include "table/layout.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <span>
#include <utility>

#include <ringtap/names.hpp>

#include "core/format.hpp"
#include "core/text.hpp"
#include "table/input_error.hpp"
#include "table/numbers.hpp"
#include "table/row_reader.hpp"

namespace ringtap::table {
namespace {

using Rows = std::span<const Row>;

constexpr std::size_t sample_rows = 1000;

// In order of preference, and in lower case.
constexpr std::array step_names{
    "step", "_step", "global_step", "trainer/global_step", "train/global_step", "steps", "iteration", "iter"};
constexpr std::array time_names{"timestamp", "time",     "_timestamp", "wall time",
                                "wall_time", "datetime", "date"};

// As many rows as can be read. What stops it will stop the real reading too, and is reported then.
std::vector<Row> read_sample(std::string_view start, bool is_whole, char separator,
                             std::optional<InputError>& error) {
  RowReader reader{[&] { return std::exchange(start, {}); }, separator};
  std::vector<Row> rows;
  try {
    for (Row row; rows.size() != sample_rows && reader.next(row);) rows.push_back(row);
    if (!is_whole && rows.size() != sample_rows && !rows.empty()) rows.pop_back();  // it may be cut short
  } catch (const InputError& stopped) {
    if (!error) error = stopped;
  }
  return rows;
}

std::size_t count_numbers(Rows rows) {
  std::size_t count = 0;
  for (const Row& row : rows) {
    if (!row.is_comment)
      count += static_cast<std::size_t>(std::count_if(row.cells.begin(), row.cells.end(), is_number));
  }
  return count;
}

// The separator that yields the most numbers. On a tie the comma loses, as it may be a decimal mark.
std::vector<Row> split(std::string_view start, bool is_whole, std::optional<char> decimal_mark,
                       char& separator) {
  std::optional<InputError> error;
  std::vector<Row> best;
  std::size_t most = 0;
  for (const char candidate : {'\t', ';', '|', ',', ' '}) {
    if (candidate == ' ' && most != 0) break;  // dates and units have spaces in them
    std::vector<Row> rows = read_sample(start, is_whole, candidate, error);
    // With --decimal , a comma separates only in a file whose first row it splits.
    if (candidate == ',' && decimal_mark == ',' && most != 0 &&
        (rows.empty() || rows.front().cells.size() == 1))
      continue;
    if (const std::size_t numbers = count_numbers(rows); numbers > most) {
      most = numbers;
      best = std::move(rows);
      separator = candidate;
    }
  }
  if (most == 0 && error) throw *std::move(error);
  if (most == 0)
    throw InputError{start.find_first_not_of(" \t\r\n") == std::string_view::npos
                         ? "the file is empty"
                         : "no column of numbers was found; is it a CSV file?"};
  return best;
}

bool is_text(const std::string& cell) { return !is_number(cell) && !is_missing(cell); }

// For each column, how many more of its cells are numbers than are text.
std::vector<int> numeric_balance(Rows rows) {
  std::vector<int> balance;
  for (const Row& row : rows) {
    if (row.is_comment) continue;
    balance.resize(std::max(balance.size(), row.cells.size()));
    for (std::size_t i = 0; i != row.cells.size(); ++i)
      balance[i] += is_number(row.cells[i]) ? 1 : is_missing(row.cells[i]) ? 0 : -1;
  }
  return balance;
}

bool is_unit(const std::string& cell) {
  constexpr std::array<std::string_view, 6> units{"s", "ms", "us", "µs", "ns", "%"};
  return cell.starts_with('[') || cell.starts_with('(') || is_missing(cell) ||
         std::count(units.begin(), units.end(), cell) != 0;
}

// Data begins at the first row with numbers, and no text where the later rows have numbers. Of the rows
// above it, the header is the one with the most text; on a tie the nearest, unless that holds units.
const Row* find_header(Rows rows) {
  const std::vector<int> balance = numeric_balance(rows.subspan(rows.size() / 2));
  const Row* header = nullptr;
  std::ptrdiff_t most = 1;
  for (const Row& row : rows) {
    bool misfits = false;
    for (std::size_t i = 0; i != std::min(row.cells.size(), balance.size()); ++i)
      misfits |= balance[i] > 0 && is_text(row.cells[i]);
    if (!misfits && count_numbers({&row, 1}) != 0) break;
    if (row.is_comment && row.cells.size() != balance.size()) continue;
    const std::ptrdiff_t texts = std::count_if(row.cells.begin(), row.cells.end(), is_text);
    if (texts >= most && (header == nullptr || !std::all_of(row.cells.begin(), row.cells.end(), is_unit))) {
      header = &row;
      most = texts;
    }
  }
  return header;
}

char find_decimal_mark(Rows rows, char separator) {
  int for_comma = 0;
  const Row* ambiguous_row = nullptr;
  std::string_view ambiguous;
  for (const Row& row : rows) {
    for (const std::string& cell : row.cells) {
      const auto with_point = parse_number(cell, '.');
      const auto with_comma = parse_number(cell, ',');
      for_comma += int{with_comma.has_value()} - int{with_point.has_value()};
      if (with_point && with_comma && std::isfinite(*with_point) && *with_point != *with_comma &&
          ambiguous_row == nullptr) {
        ambiguous_row = &row;
        ambiguous = cell;
      }
    }
  }
  if (for_comma != 0 || ambiguous_row == nullptr) return for_comma > 0 ? ',' : '.';
  // A point is a decimal point, except in the countries whose spreadsheets separate with semicolons.
  if (ambiguous.find(',') == std::string_view::npos && separator != ';') return '.';
  throw InputError{
      ambiguous_row->line,
      core::quote(ambiguous) +
          " could have a decimal mark or a thousands mark; say which with --decimal . or --decimal ,"};
}

void name_columns(Layout& layout, std::size_t count) {
  constexpr std::size_t longest = detail::max_name_bytes - 16;  // with room for " (4096)"
  std::set<std::string> taken;
  for (std::size_t i = 0; i != count; ++i) {
    const bool is_named = i < layout.header.size() && !layout.header[i].empty();
    const std::string wanted =
        is_named ? core::shorten(layout.header[i], longest) : "column_" + std::to_string(i + 1);
    std::string name = wanted;
    for (std::size_t suffix = i + 1; !taken.insert(name).second; ++suffix)
      name = wanted + " (" + std::to_string(suffix) + ')';
    if (name != wanted)
      layout.notes.push_back("two columns are called " + core::quote(wanted) + "; the later one is " +
                             core::quote(name) + " here");
    layout.columns.push_back({std::move(name)});
  }
}

// Returns whether most of the column is dates. If so, learns their order.
bool learn_dates(Rows rows, std::size_t column, DateOrder& order) {
  int balance = 0;
  DateOrder shown = DateOrder::unknown;
  for (const Row& row : rows) {
    if (row.is_comment || column >= row.cells.size() || is_missing(row.cells[column])) continue;
    const auto date = parse_date(row.cells[column], shown);
    if (date && shown == DateOrder::unknown) shown = date->shows;
    constexpr int hopeless = -10;
    if ((balance += date ? 1 : -1) == hopeless) break;
  }
  if (balance > 0) order = shown;
  return balance > 0;
}

// pandas writes its index as a first column with no heading.
bool has_row_numbers(const Layout& layout, Rows rows) {
  if (layout.header.size() < 2 || !(layout.header[0].empty() || layout.header[0] == "Unnamed: 0"))
    return false;
  const double first = parse_number(rows.front().cells[0], '.').value_or(-1);
  double expected = first;
  return (first == 0 || first == 1) && std::all_of(rows.begin(), rows.end(), [&](const Row& row) {
           return parse_number(row.cells[0], '.') == expected++;
         });
}

std::vector<double> numbers_in(Rows rows, std::size_t column, const Layout& layout) {
  std::vector<double> numbers;
  for (const Row& row : rows) {
    if (row.is_comment || column >= row.cells.size()) continue;
    if (const auto number = parse_number(row.cells[column], layout.decimal_mark)) numbers.push_back(*number);
  }
  return numbers;
}

// The share of the changes from one number to the next that are falls.
double share_of_falls(const std::vector<double>& numbers) {
  double falls = 0;
  double changes = 0;
  for (std::size_t i = 1; i < numbers.size(); ++i) {
    falls += numbers[i] < numbers[i - 1] ? 1 : 0;
    changes += numbers[i] != numbers[i - 1] ? 1 : 0;
  }
  return falls / std::max(changes, 1.0);
}

// For a column of numbers that is named like a time.
void consider_as_time(Layout& layout, Column& column, const std::vector<double>& numbers) {
  constexpr double least_unix_time = 1e8;  // 1973
  constexpr double up_and_down = 0.25;     // a clock falls only at a restart, or always
  const std::string name = core::lower_case(column.name);
  if (name == "timestamp" || name.starts_with("date")) {
    layout.has_serial_dates =
        !numbers.empty() && std::all_of(numbers.begin(), numbers.end(),
                                        [](double days) { return time_from_serial_date(days).has_value(); });
    if (layout.has_serial_dates)
      layout.notes.push_back("column " + core::quote(column.name) +
                             " is read as a spreadsheet's dates, in days");
  } else if (const double falls = share_of_falls(numbers);
             falls > up_and_down && falls < 1 - up_and_down && numbers[0] < least_unix_time) {
    layout.notes.push_back("column " + core::quote(column.name) +
                           " goes up and down, so it is a series and not the time");
    return;
  }
  column.role = ColumnRole::time;
}

void assign_roles(Layout& layout, Rows rows, const std::vector<int>& balance) {
  std::vector<Column>& columns = layout.columns;
  for (std::size_t i = 0; i != balance.size(); ++i)
    columns[i].role = balance[i] < 0 ? ColumnRole::text : ColumnRole::series;
  const auto first_named = [&](const auto& names) {
    auto found = columns.end();
    for (auto name = names.begin(); name != names.end() && found == columns.end(); ++name) {
      found = std::find_if(columns.begin(), columns.end(), [&](const Column& column) {
        return column.role == ColumnRole::series && core::lower_case(column.name) == *name;
      });
    }
    return found;
  };
  if (const auto step = first_named(step_names); step != columns.end()) {
    step->role = ColumnRole::step;
    if (share_of_falls(numbers_in(rows, static_cast<std::size_t>(step - columns.begin()), layout)) == 1) {
      layout.notes.emplace_back(
          "the steps go down, and rows are taken in the file's order: sort it, oldest first");
    }
  }
  if (has_row_numbers(layout, rows)) columns[0].role = ColumnRole::row_numbers;
  for (std::size_t i = 0; i != columns.size(); ++i) {
    if (columns[i].role == ColumnRole::text && learn_dates(rows, i, layout.date_order)) {
      columns[i].role = ColumnRole::time;
      return;
    }
  }
  if (const auto time = first_named(time_names); time != columns.end()) {
    consider_as_time(layout, *time,
                     numbers_in(rows, static_cast<std::size_t>(time - columns.begin()), layout));
  }
}

}  // namespace

Layout find_layout(std::string_view start, bool is_whole, std::optional<char> decimal_mark) {
  Layout layout;
  const std::vector<Row> sample = split(start, is_whole, decimal_mark, layout.separator);
  Rows rows{sample};
  if (const Row* header = find_header(rows)) {
    const auto above = static_cast<std::size_t>(header - sample.data());
    if (above != 0)
      layout.notes.push_back("skipped " + core::count_of(above, "row", "rows") +
                             " above the header, which is on line " + std::to_string(header->line));
    layout.header_line = header->line;
    layout.header = header->cells;
    rows = rows.subspan(above + 1);
  }
  if (count_numbers(rows) == 0) throw InputError{"no column of numbers was found under the header"};

  const std::vector<int> balance = numeric_balance(rows);
  name_columns(layout, std::max(balance.size(), layout.header.size()));
  layout.decimal_mark = decimal_mark ? *decimal_mark : find_decimal_mark(rows, layout.separator);
  assign_roles(layout, rows, balance);
  // A cell beyond the last heading means that a stray separator has shifted its row: reading it is an error.
  if (!layout.header.empty()) layout.columns.resize(layout.header.size());
  return layout;
}

}  // namespace ringtap::table
