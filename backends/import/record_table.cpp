#include "import/record_table.hpp"

#include <algorithm>

#include "import/numbers.hpp"

namespace ringtap::importing {

void RecordTable::add(JsonRecord& record) {
  row_.line = record.line;
  row_.cells.assign(row_.cells.size(), {});
  for (auto& [key, value] : record.fields) {
    sample_bytes_ += value.size();
    const std::size_t column = column_of(key, record.line);
    row_.cells.resize(std::max(row_.cells.size(), column + 1));
    row_.cells[column] = std::move(value);
  }
  if (converter_) return converter_->add(row_);
  sample_.push_back(row_);
  sample_bytes_ += row_.cells.size() * sizeof(std::string);
  if (sample_.size() == sample_rows || sample_bytes_ > 16 * max_row_bytes) begin(late_labels_);
}

bool RecordTable::is_one_with_numbers() const {
  return sample_.size() == 1 && std::ranges::any_of(sample_[0].cells, is_number);
}

std::vector<std::string> RecordTable::finish() && {
  if (!converter_ && !sample_.empty()) begin({});
  return converter_ ? std::move(*converter_).notes() : std::vector<std::string>{};
}

std::size_t RecordTable::column_of(const std::string& key, std::uint64_t line) {
  const std::string name = core::shorten(key, detail::max_name_bytes);
  if (const auto found = columns_.find(name); found != columns_.end()) return found->second;
  if (columns_.size() == max_columns) throw InputError{line, "there are more keys than the limit of 4,096"};
  if (converter_) return columns_[name] = converter_->add_column(name, line);
  header_.push_back(name);
  return columns_[name] = header_.size() - 1;
}

void RecordTable::begin(const LateLabels& late_labels) {
  Columns columns = find_columns(header_, sample_, '.');
  columns.is_summary = is_summary_ || sample_.size() == 1;
  Converter& converter = converter_.emplace(std::move(columns), receiver_, late_labels);
  for (const Row& row : std::exchange(sample_, {})) converter.add(row);
}

}  // namespace ringtap::importing
