// How a CSV file is written: its separator, its header and its decimal mark.
#include "import/layout.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/format.hpp"
#include "core/text.hpp"
#include "import/input.hpp"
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
  constexpr std::array<std::string_view, 6> units{"s", "ms", "us", "µs", "ns", "%"};
  return cell.starts_with('[') || cell.starts_with('(') || is_missing(cell) ||
         std::ranges::count(units, cell) != 0;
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
    if (texts >= most && (header == nullptr || !std::ranges::all_of(row.cells, is_unit))) {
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

}  // namespace

Layout find_layout(std::string_view start, bool is_whole, std::optional<char> decimal_mark) {
  Layout layout;
  const std::vector<Row> sample = split(start, is_whole, decimal_mark, layout.separator);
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
  }
  if (layout.header.empty())
    notes.emplace_back("no header was found, so the first row is data and the columns are numbered");
  if (count_numbers(rows) == 0) throw InputError{"no column of numbers was found under the header"};

  const char mark = decimal_mark ? *decimal_mark : find_decimal_mark(rows, layout.separator, notes);
  layout.columns = find_columns(layout.header, rows, mark);
  layout.columns.notes.insert(layout.columns.notes.begin(), notes.begin(), notes.end());
  return layout;
}

}  // namespace ringtap::importing
