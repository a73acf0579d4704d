#include "opmodel/rows.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/format.hpp"
#include "core/text.hpp"
#include "import/input.hpp"
#include "import/numbers.hpp"
#include "import/row_reader.hpp"
#include "opmodel/call.hpp"

namespace ringtap::opmodel {
namespace {

using importing::InputError;

enum Column : std::uint8_t { name, dtype, shapes, latency, count, none };

// In lower case, with only their letters.
constexpr auto headings = std::to_array<std::pair<std::string_view, Column>>({
    {"op", name},
    {"operator", name},
    {"opname", name},
    {"operation", name},
    {"dtype", dtype},
    {"datatype", dtype},
    {"shapes", shapes},
    {"shape", shapes},
    {"inputshapes", shapes},
    {"count", count},
    {"calls", count},
});
constexpr std::array<std::string_view, 3> latency_headings{"latency", "duration", "time"};

struct Header {
  char separator = ',';
  importing::Row row;
  std::array<std::optional<std::size_t>, none> places{};
  std::string unit;  // of the latency, if its heading has one
  std::string repeated;
};

Column column_of(const std::string& heading, std::string& unit) {
  std::string letters;
  for (const char c : core::lower_case(heading)) {
    if (c == '\xb5' || c == '\xbc') letters += 'u';  // the last bytes of µ and μ
    if (c >= 'a' && c <= 'z') letters += c;
  }
  for (const auto& [spelling, column] : headings) {
    if (letters == spelling) return column;
  }
  for (const std::string_view word : latency_headings) {
    for (const char* suffix : {"", "ns", "us", "ms", "s"}) {
      if (letters != std::string{word} + suffix) continue;
      unit = suffix;
      return latency;
    }
  }
  return none;
}

// The first row, under any separator, that names the operator and its shapes. Titles may stand above it.
Header find_header(std::string_view start) {
  constexpr int most_rows = 1000;
  std::optional<InputError> error;
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    importing::RowReader reader{[rest = start]() mutable { return std::exchange(rest, {}); }, separator};
    try {
      Header header{separator, {}, {}, {}, {}};
      for (int rows = 0; rows != most_rows && reader.next(header.row); ++rows) {
        header = {separator, std::move(header.row), {}, {}, {}};
        for (std::size_t place = 0; place != header.row.cells.size(); ++place) {
          const Column column = column_of(header.row.cells[place], header.unit);
          if (column != none && std::exchange(header.places[column], place))
            header.repeated = header.row.cells[place];
        }
        if (header.places[name] && header.places[shapes]) return header;
      }
    } catch (const InputError& stopped) {
      if (!error) error = stopped;
    }
  }
  if (error) throw *std::move(error);
  throw InputError{core::trim(start).empty()
                       ? "the file is empty"
                       : "no row has the headings op, dtype and shapes; add them above the first"};
}

// A call, and its cell in the column of numbers.
struct Line {
  std::uint64_t number;
  op::Call call;
  std::string cell;
};

struct CallFile {
  std::vector<Line> lines;
  std::string unit;
  char separator;
  std::vector<std::string> other_headings{};  // if it has no column of numbers
};

// In a file of semicolons, those within the shapes may have been left unquoted.
void fit_to_header(importing::Row& row, const Header& header) {
  const std::size_t width = header.row.cells.size();
  std::vector<std::string>& cells = row.cells;
  for (const std::size_t at = *header.places[shapes]; header.separator == ';' && cells.size() > width;) {
    cells[at].append(";").append(cells[at + 1]);
    cells.erase(cells.begin() + static_cast<std::ptrdiff_t>(at) + 1);
  }
  if (cells.size() > width) {
    throw std::invalid_argument{"the row has " + std::to_string(cells.size()) +
                                " cells, but the header has " + std::to_string(width) +
                                "; quote cells that hold the separator"};
  }
  cells.resize(width);
}

CallFile read_calls(const std::filesystem::path& path, Column numbers) {
  if (std::filesystem::is_directory(path))
    throw InputError{"this is a directory; `ringtap profile` makes a table of a recording"};
  importing::Input input{path, {}};
  const Header header = find_header(input.start());
  const auto require = [&](bool holds, const std::string& what) {
    if (!holds) throw InputError{header.row.line, "the header has " + what};
  };
  require(header.repeated.empty(), "two columns that mean " + core::quote(header.repeated));
  require(header.places[dtype].has_value(), "no column dtype");
  require(numbers != latency || header.places[latency], "no column latency_us");

  CallFile file{{}, header.unit, header.separator};
  for (std::size_t place = 0; place != header.row.cells.size() && !header.places[numbers]; ++place) {
    if (std::ranges::count(header.places, place) == 0) file.other_headings.push_back(header.row.cells[place]);
  }
  importing::RowReader reader{[&] { return input.next(); }, header.separator};
  for (importing::Row row; reader.next(row);) try {
      const bool is_blank = std::ranges::all_of(row.cells, importing::is_missing);
      if (row.line <= header.row.line || row.is_comment || is_blank || row.cells == header.row.cells)
        continue;
      if (file.lines.size() == max_rows)
        throw std::invalid_argument{"there are more rows than the limit of " + core::format_count(max_rows)};
      fit_to_header(row, header);
      const auto cell = [&](Column column) {
        return header.places[column] ? row.cells[*header.places[column]] : "";
      };
      if (core::lower_case(cell(name)) == "total" && cell(shapes).empty()) continue;
      file.lines.push_back({row.line, {cell(name), cell(dtype), cell(shapes)}, cell(numbers)});
    } catch (const std::invalid_argument& error) {
      throw InputError{row.line, error.what()};
    }
  if (file.lines.empty()) throw InputError{"there is no row under the header"};
  return file;
}

// "1,234" can be read in two ways. Other cells of the column may settle it.
char find_decimal_mark(const CallFile& file) {
  int for_comma = 0;
  const Line* ambiguous = nullptr;
  for (const Line& line : file.lines) {
    const importing::MarkEvidence evidence = importing::weigh_marks(line.cell);
    for_comma += evidence.for_comma;
    const bool is_open = file.separator == ';' || line.cell.find(',') != std::string::npos;
    if (evidence.is_ambiguous && is_open && ambiguous == nullptr) ambiguous = &line;
  }
  if (for_comma != 0 || ambiguous == nullptr) return for_comma > 0 ? ',' : '.';
  throw InputError{ambiguous->number, core::quote(ambiguous->cell) +
                                          " could have a decimal mark or a thousands mark; add a 0 to its "
                                          "decimals, drop the mark, or give the command --decimal"};
}

}  // namespace

void check(const op::Measurement& measurement) {
  constexpr double longest_us = 1e15;  // 31 years
  const Facts& facts = Facts::of(measurement.call);
  if (!facts.work.misfit.empty())
    throw std::invalid_argument{describe(measurement.call) + ": " + facts.work.misfit};
  if (!(measurement.latency_us > 0 && measurement.latency_us <= longest_us))
    throw std::invalid_argument{"a latency is over 0 and finite, and not " +
                                core::format_number(measurement.latency_us)};
}

std::vector<op::Measurement> read_measurements(const std::filesystem::path& path,
                                               std::optional<char> decimal_mark) {
  const CallFile file = read_calls(path, latency);
  const char mark = decimal_mark ? *decimal_mark : find_decimal_mark(file);
  std::vector<op::Measurement> measurements;
  for (const Line& line : file.lines) try {
      auto quantity = importing::parse_quantity(line.cell, mark);
      if (quantity && quantity->unit.empty()) quantity->unit = file.unit;
      if (quantity && quantity->unit.empty())
        throw std::invalid_argument{"the latency has no unit: head its column latency_us, or latency_ms"};
      const auto microseconds = quantity ? importing::convert(*quantity, "us") : std::nullopt;
      if (!microseconds) throw std::invalid_argument{"the latency " + core::quote(line.cell) + " is no time"};
      if (*microseconds == 0 && line.call.bytes() == 0)
        continue;  // a view, which the fallback knows to be free
      check(measurements.emplace_back(op::Measurement{line.call, *microseconds}));
    } catch (const std::invalid_argument& error) {
      throw InputError{line.number, error.what()};
    }
  return measurements;
}

std::vector<WorkloadRow> read_workload(const std::filesystem::path& path, std::vector<std::string>& notes) {
  constexpr double most_calls = 1e15;
  const CallFile file = read_calls(path, count);
  if (!file.other_headings.empty())
    notes.push_back("there is no column count, so each row is one call; " +
                    core::quote(file.other_headings.back()) + " is ignored");
  std::vector<WorkloadRow> rows;
  for (const Line& line : file.lines) {
    // A count is whole, so in "1,000" the comma marks thousands. A point there does only beside semicolons.
    const auto is_count = [&](auto number) {
      return number >= 0 && number <= most_calls && std::floor(*number) == number;
    };
    const char mark = file.separator == ';' && line.cell.find(',') == std::string::npos ? ',' : '.';
    auto calls = line.cell.empty() ? 1 : importing::parse_number(line.cell, mark);
    if (!is_count(calls) && file.separator == ';')
      calls = importing::parse_number(line.cell, mark == '.' ? ',' : '.');
    if (!is_count(calls))
      throw InputError{line.number,
                       "the count " + core::quote(line.cell) + " is no whole number from 0 to 1e15"};
    rows.push_back({line.call, static_cast<std::uint64_t>(*calls), line.number});
  }
  return rows;
}

}  // namespace ringtap::opmodel
