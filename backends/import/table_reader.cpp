#include "import/table_reader.hpp"

#include <unordered_map>

#include "import/converter.hpp"
#include "import/json_records.hpp"
#include "import/layout.hpp"

namespace ringtap::importing {
namespace {

InputError too_many_cells(const Row& row, const Layout& layout) {
  return {row.line, "the row has " + std::to_string(row.cells.size()) + " cells, but the header on line " +
                        std::to_string(layout.header_line) + " has " + std::to_string(layout.header.size()) +
                        (layout.separator == ',' && layout.header.size() == 1
                             ? "; if its commas are decimal marks, use --decimal ,"
                             : "; name every column, and quote cells that hold the separator")};
}

std::vector<std::string> read_rows(Input& input, std::optional<char> decimal_mark, SampleReceiver& receiver) {
  Layout layout = find_layout(input.start(), input.is_all_in_start(), decimal_mark);
  Converter converter{std::move(layout.columns), receiver};
  RowReader reader{[&] { return input.next(); }, layout.separator};
  std::size_t fewest_cells = 0;  // of any row so far
  std::optional<std::uint64_t> cut_line;
  for (Row row; reader.next(row);) {
    if (row.line <= layout.header_line || row.is_comment || row.cells == layout.header) continue;
    if (reader.is_row_open() && reader.cells_read() < fewest_cells) {  // its last number may lack digits
      cut_line = row.line;
      receiver.note_gap();
      break;
    }
    if (fewest_cells == 0 || reader.cells_read() < fewest_cells) fewest_cells = reader.cells_read();
    // A cell beyond the last heading means that a stray separator has shifted its row.
    if (layout.header_line != 0 && row.cells.size() > layout.header.size()) throw too_many_cells(row, layout);
    while (converter.width() < row.cells.size())
      converter.add_column("column_" + std::to_string(converter.width() + 1));
    converter.add(row);
  }
  std::vector<std::string> notes = std::move(converter).notes();
  if (cut_line) notes.push_back("skipped line " + std::to_string(*cut_line) + ", as it is cut short");
  return notes;
}

// Records as the rows of a table, which has a column for each key so far.
class RecordTable {
 public:
  explicit RecordTable(SampleReceiver& receiver) noexcept : receiver_{receiver} {}

  void add(JsonRecord& record) {
    row_.line = record.line;
    row_.cells.assign(header_.size(), {});
    for (auto& [key, value] : record.fields) {
      sample_bytes_ += value.size();
      const std::size_t column = column_of(key, record.line);
      row_.cells.resize(header_.size());
      row_.cells[column] = std::move(value);
    }
    if (converter_) return converter_->add(row_);
    sample_.push_back(row_);
    sample_bytes_ += row_.cells.size() * sizeof(std::string);
    if (sample_.size() == sample_rows || sample_bytes_ > 16 * max_row_bytes) begin();
  }

  std::vector<std::string> notes() && {
    if (!converter_ && !sample_.empty()) begin();
    return converter_ ? std::move(*converter_).notes() : std::vector<std::string>{};
  }

 private:
  std::size_t column_of(const std::string& key, std::uint64_t line) {
    const std::string name = core::shorten(key, detail::max_name_bytes);
    if (const auto found = columns_.find(name); found != columns_.end()) return found->second;
    if (header_.size() == max_columns) throw InputError{line, "there are more keys than the limit of 4,096"};
    if (converter_) converter_->add_column(name);
    header_.push_back(name);
    return columns_[name] = header_.size() - 1;
  }

  void begin() {
    Columns columns = find_columns(header_, sample_, '.');
    if (sample_.size() == 1)
      columns.notes.emplace_back(
          "there is only one record; write one object for each row, as pandas does with orient=\"records\"");
    Converter& converter = converter_.emplace(std::move(columns), receiver_);
    for (const Row& row : std::exchange(sample_, {})) converter.add(row);
  }

  SampleReceiver& receiver_;
  std::vector<std::string> header_;
  std::unordered_map<std::string, std::size_t> columns_;
  Row row_;
  std::vector<Row> sample_;
  std::size_t sample_bytes_ = 0;
  std::optional<Converter> converter_;
};

}  // namespace

std::vector<std::string> read_table(Input& input, std::optional<char> decimal_mark,
                                    SampleReceiver& receiver) {
  if (!looks_like_json(input.start())) return read_rows(input, decimal_mark, receiver);
  RecordTable table{receiver};
  bool has_gaps = false;
  std::vector<std::string> notes = read_json(
      input, [&](JsonRecord& record) { table.add(record); }, has_gaps);
  if (has_gaps) receiver.note_gap();
  std::ranges::move(std::move(table).notes(), std::back_inserter(notes));
  return notes;
}

}  // namespace ringtap::importing
