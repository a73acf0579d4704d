#include "import/table_reader.hpp"

#include "import/json_records.hpp"
#include "import/line_census.hpp"
#include "import/log_reader.hpp"
#include "import/prometheus_answer.hpp"
#include "import/record_table.hpp"

namespace ringtap::importing {
namespace {

using Notes = std::vector<std::string>;

InputError too_many_cells(const Row& row, const Layout& layout) {
  return {row.line, "the row has " + std::to_string(row.cells.size()) + " cells, but the header on line " +
                        std::to_string(layout.header_line) + " has " + std::to_string(layout.header.size()) +
                        (layout.separator == ',' && layout.header.size() == 1
                             ? "; if its commas are decimal marks, use --decimal ,"
                             : "; name every column, and quote cells that hold the separator")};
}

// Puts the cells of rows under a later header into the columns of their names.
void rearrange(Row& row, const std::vector<std::size_t>& places, std::size_t width) {
  std::vector<std::string> cells(width);
  for (std::size_t i = 0; i != row.cells.size(); ++i) cells[places[i]] = std::move(row.cells[i]);
  row.cells = std::move(cells);
}

Notes read_rows(Input& input, Layout layout, SampleReceiver& receiver, const LateLabels& late_labels) {
  Converter converter{std::move(layout.columns), receiver, late_labels};
  RowReader reader{[&] { return input.next(); }, layout.separator};
  std::vector<std::size_t> places;  // empty under the first header
  std::size_t fewest_cells = 0;     // of any row so far
  std::optional<std::uint64_t> cut_line;
  for (Row row; reader.next(row);) {
    if (row.line <= layout.header_line || row.is_comment || row.cells == layout.header) continue;
    if (layout.header_line != 0 && is_later_header(row, layout.header)) {
      places.clear();
      for (const std::string& name : row.cells)
        places.push_back(converter.add_column(
            name.empty() ? "column_" + std::to_string(places.size() + 1) : name, row.line));
      layout.header = row.cells;
      layout.header_line = row.line;
      fewest_cells = 0;
      continue;
    }
    if (reader.is_row_open() && reader.cells_read() < fewest_cells) {  // its last number may lack digits
      cut_line = row.line;
      receiver.note_gap();
      break;
    }
    if (fewest_cells == 0 || reader.cells_read() < fewest_cells) fewest_cells = reader.cells_read();
    // A cell beyond the last heading means that a stray separator has shifted its row.
    if (layout.header_line != 0 && row.cells.size() > layout.header.size()) throw too_many_cells(row, layout);
    if (!places.empty()) rearrange(row, places, converter.width());
    for (std::size_t number = converter.width() + 1; converter.width() < row.cells.size(); ++number)
      converter.add_column("column_" + std::to_string(number), row.line);
    converter.add(row);
  }
  Notes notes = std::move(converter).notes();
  if (cut_line) notes.push_back("skipped line " + std::to_string(*cut_line) + ", as it is cut short");
  return notes;
}

Notes read_records(Input& input, SampleReceiver& receiver, const LateLabels& late_labels) {
  RecordTable records{receiver, late_labels};
  JsonRest rest = read_json(input, [&](JsonRecord& record) { records.add(record); });
  if (rest.has_gaps) receiver.note_gap();
  const auto finish = [&](RecordTable& table) {
    std::ranges::move(std::move(table).finish(), std::back_inserter(rest.notes));
  };

  const bool is_summary = records.is_one_with_numbers() && !rest.lists.show_a_course();
  for (const std::size_t length : rest.lists.lengths()) {
    RecordTable rows{receiver, {}, is_summary};
    rest.lists.visit_rows(length, [&](JsonRecord& record) { rows.add(record); });
    finish(rows);
  }
  if (is_summary)
    rest.notes.emplace_back(
        "it is one object with a summary's figures, and no course of time: only limits are judged");
  finish(records);
  return std::move(rest.notes);
}

// A first reading, which only learns the series' labels.
class LabelNames final : public SampleReceiver {
 public:
  std::size_t add_series(core::SeriesKey key, const analysis::Declared& /*declared*/) override {
    for (const auto& [name, value] : key.labels) names.insert(name);
    return 0;
  }
  void restart_steps() override {}
  void add_sample(std::size_t /*series*/, double /*value*/, std::optional<std::int64_t> /*step*/,
                  std::optional<std::int64_t> /*time*/, bool /*is_derived*/) override {}

  std::set<std::string> names;
};

// read(input, receiver, late_labels) reads all of an input.
template <class Read>
Notes with_late_labels(Input& input, SampleReceiver& receiver, bool is_all_sampled, Read read) {
  return read(input, receiver, [&] {
    LabelNames found;
    if (std::optional<Input> again = is_all_sampled ? std::nullopt : input.again()) read(*again, found, {});
    return std::move(found.names);
  });
}

// A column of text in a table can look like a log's line: "lr=0.1 seed=3". But a log has no header.
bool has_proper_header(const Layout& layout) {
  const auto has_number = [line = LogLine{}](const std::string& cell) mutable {
    scan_log_line(cell, '.', line);
    return line.named_numbers != 0;
  };
  return !layout.is_prose && (layout.separator != ' ' || layout.is_as_wide_as_header) &&
         layout.header.size() > 1 && layout.header.size() == layout.columns.all.size() &&
         std::ranges::none_of(layout.header, has_number);
}

// Nothing for a log.
std::optional<Layout> layout_of_table(const Input& input, std::optional<char> decimal_mark,
                                      const LineCensus& census) try {
  Layout layout = find_layout(input, decimal_mark);
  const bool seems_log = census.is_log() || (layout.header.empty() && census.named > census.of_a_table);
  if (layout.is_prose || (seems_log && !has_proper_header(layout))) return std::nullopt;
  return layout;
} catch (const InputError&) {
  if (census.is_log()) return std::nullopt;
  throw;
}

}  // namespace

Notes read_table(Input& input, std::optional<char> decimal_mark, SampleReceiver& receiver) {
  if (is_prometheus_answer(input.start())) return read_prometheus_answer(input, receiver);
  const LineCensus census = weigh_lines(input.start());
  if (looks_like_json(input.start()) && !census.is_log())
    return with_late_labels(input, receiver, false, read_records);
  const std::optional<Layout> layout = layout_of_table(input, decimal_mark, census);
  if (!layout) return read_log(input, decimal_mark.value_or(census.for_comma > 0 ? ',' : '.'), receiver);
  return with_late_labels(input, receiver, layout->is_all_sampled,
                          [&](Input& from, SampleReceiver& to, const LateLabels& late_labels) {
                            return read_rows(from, *layout, to, late_labels);
                          });
}

}  // namespace ringtap::importing
