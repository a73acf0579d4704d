// JSON records as the rows of a table, which has a column for each key so far.
#pragma once

#include <unordered_map>

#include "import/converter.hpp"
#include "import/json_lists.hpp"

namespace ringtap::importing {

class RecordTable {
 public:
  // `is_summary` as in Columns. A table of one record is a summary too.
  RecordTable(SampleReceiver& receiver, LateLabels late_labels, bool is_summary = false) noexcept
      : receiver_{receiver}, late_labels_{std::move(late_labels)}, is_summary_{is_summary} {}

  // Throws InputError.
  void add(JsonRecord& record);

  // Before finish(): whether it is one record, with a number in it.
  bool is_one_with_numbers() const;

  // Gives the receiver what is still held. Returns notes on all that it left out.
  std::vector<std::string> finish() &&;

 private:
  std::size_t column_of(const std::string& key, std::uint64_t line);
  void begin(const LateLabels& late_labels);

  SampleReceiver& receiver_;
  const LateLabels late_labels_;
  const bool is_summary_;
  std::vector<std::string> header_;
  std::unordered_map<std::string, std::size_t> columns_;
  Row row_;
  std::vector<Row> sample_;
  std::size_t sample_bytes_ = 0;
  std::optional<Converter> converter_;
};

}  // namespace ringtap::importing
