// How a CSV file is written: its separator, its header and its decimal mark.
#include "import/layout.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/format.hpp"
#include "core/text.hpp"
#include "import/mlflow.hpp"
#include "import/numbers.hpp"

namespace ringtap::importing {
namespace {

using Rows = std::span<const Row>;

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
    if (!row.is_comment) count += static_cast<std::size_t>(std::ranges::count_if(row.cells, is_number));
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

bool is_unit(const std::string& cell) {
  return cell.starts_with('[') || cell.starts_with('(') || is_missing(cell) || !known_unit(cell).empty();
}

// In a comment, fewer will do: `nvidia-smi dmon` has "YYYYMMDD" and "Idx" among them.
bool has_mostly_units(const Row& row) {
  return (row.is_comment ? 4 : 2) * std::ranges::count_if(row.cells, is_unit) > std::ssize(row.cells);
}

// Data begins at the first row with numbers, and no text where the later rows have numbers. Of the rows
// above it, the header is the one with the most text; on a tie the nearest, unless that holds units.
const Row* find_header(Rows rows) {
  // pandas numbers the columns that have no names, and leaves its index with none.
  if (rows.size() > 1 && rows[0].cells.size() > 1 && rows[0].cells[0].empty() && rows[0].cells[1] == "0" &&
      rows[1].cells[0] == "0")
    return rows.data();
  const std::vector<int> balance = numeric_balance(rows.subspan(rows.size() / 2));
  const Row* header = nullptr;
  std::ptrdiff_t most = 1;
  for (const Row& row : rows) {
    bool misfits = false;
    for (std::size_t i = 0; i != std::min(row.cells.size(), balance.size()); ++i)
      misfits |= balance[i] > 0 && is_text(row.cells[i]);
    if (!misfits && count_numbers({&row, 1}) != 0) break;
    if (row.is_comment && row.cells.size() != balance.size()) continue;
    const std::ptrdiff_t texts = std::ranges::count_if(row.cells, is_text);
    const bool holds_units = texts == most ? has_mostly_units(row) : std::ranges::all_of(row.cells, is_unit);
    if (texts >= most && (header == nullptr || !holds_units)) {
      header = &row;
      most = texts;
    }
  }
  return header;
}

char find_decimal_mark(Rows rows, char separator, std::vector<std::string>& notes) {
  int for_comma = 0;
  const Row* ambiguous_row = nullptr;
  std::string_view ambiguous;
  for (const Row& row : rows) {
    for (const std::string& cell : row.cells) {
      const MarkEvidence evidence = weigh_marks(cell);
      for_comma += evidence.for_comma;
      if (evidence.is_ambiguous && ambiguous_row == nullptr) {
        ambiguous_row = &row;
        ambiguous = cell;
      }
    }
  }
  if (for_comma != 0 || ambiguous_row == nullptr) return for_comma > 0 ? ',' : '.';
  if (ambiguous.find(',') == std::string_view::npos) {
    // In the countries whose spreadsheets separate with semicolons, a point may mark thousands.
    if (separator == ';') {
      notes.push_back("the point in " + core::quote(ambiguous) + " on line " +
                      std::to_string(ambiguous_row->line) +
                      " is read as a decimal point; if it marks thousands, use --decimal ,");
    }
    return '.';
  }
  throw InputError{
      ambiguous_row->line,
      core::quote(ambiguous) +
          " could have a decimal mark or a thousands mark; say which with --decimal . or --decimal ,"};
}

void take_units(const Row& row, Columns& columns) {
  if (!has_mostly_units(row)) return;
  for (std::size_t i = 0; i != std::min(row.cells.size(), columns.all.size()); ++i) {
    const std::string_view bracketed = unit_in_heading(row.cells[i]);
    columns.all[i].unit = bracketed.empty() ? known_unit(row.cells[i]) : bracketed;
  }
}

// Any text has some numbers between its spaces, and a few between its commas.
bool is_prose(Rows rows, const Layout& layout) {
  std::size_t data_rows = 0;
  std::size_t fitting = 0;
  for (const Row& row : rows) {
    if (row.is_comment || row.cells == layout.header) continue;
    const std::size_t numbers = count_numbers({&row, 1});
    const auto words = static_cast<std::size_t>(std::ranges::count_if(row.cells, is_text));
    ++data_rows;
    if (numbers != 0 &&
        (layout.separator != ' ' || words <= numbers || row.cells.size() == layout.header.size()))
      ++fitting;
  }
  return (layout.separator == ' ' || layout.header.size() < 2) && 2 * fitting < data_rows;
}

}  // namespace

bool is_later_header(const Row& row, const std::vector<std::string>& header) {
  if (row.cells.size() < 2 || std::ranges::any_of(row.cells, is_number)) return false;
  const std::set<std::string_view> names{header.begin(), header.end()};
  const auto known = std::ranges::count_if(
      row.cells, [&](const std::string& cell) { return !cell.empty() && names.contains(cell); });
  return 2 * known > std::min(std::ssize(row.cells), std::ssize(header));
}

Layout find_layout(const Input& input, std::optional<char> decimal_mark) {
  Layout layout;
  const std::vector<Row> sample =
      split(input.start(), input.is_all_in_start(), decimal_mark, layout.separator);
  layout.is_all_sampled = input.is_all_in_start() && sample.size() < sample_rows;
  Rows rows{sample};
  std::vector<std::string> notes;
  if (const Row* header = find_header(rows)) {
    const auto above = static_cast<std::size_t>(header - sample.data());
    if (above != 0)
      notes.push_back("skipped " + core::count_of(above, "row", "rows") +
                      " above the header, which is on line " + std::to_string(header->line));
    layout.header_line = header->line;
    layout.header = header->cells;
    rows = rows.subspan(above + 1);
    const auto has_other_columns = [&](const Row& row) {
      return !row.is_comment && row.cells != layout.header && is_later_header(row, layout.header);
    };
    const Rows first_part{rows.begin(), std::ranges::find_if(rows, has_other_columns)};
    layout.is_all_sampled = layout.is_all_sampled && first_part.size() == rows.size();
    if (count_numbers(first_part) != 0) rows = first_part;
  } else if (layout.separator == ' ' && has_mlflow_rows(rows)) {
    layout.header = {"timestamp", mlflow_metric_name(input.path()), "step"};
  }
  const auto is_as_wide = [&](const Row& row) { return row.cells.size() == layout.header.size(); };
  layout.is_as_wide_as_header = 2 * std::ranges::count_if(rows, is_as_wide) > std::ssize(rows);
  layout.is_prose = is_prose(rows, layout);
  if (layout.is_prose) return layout;
  if (layout.header.empty())
    notes.emplace_back("no header was found, so the first row is data and the columns are numbered");
  if (count_numbers(rows) == 0) throw InputError{"no column of numbers was found under the header"};

  const char mark = decimal_mark ? *decimal_mark : find_decimal_mark(rows, layout.separator, notes);
  layout.columns = find_columns(layout.header, rows, mark);
  take_units(rows.front(), layout.columns);
  layout.columns.notes.insert(layout.columns.notes.begin(), notes.begin(), notes.end());
  return layout;
}

}  // namespace ringtap::importing
