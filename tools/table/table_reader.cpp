#include "table/table_reader.hpp"

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <memory>
#include <system_error>
#include <utility>

#include "core/format.hpp"
#include "core/text.hpp"
#include "table/input_error.hpp"
#include "table/layout.hpp"
#include "table/numbers.hpp"
#include "table/row_reader.hpp"

namespace ringtap::table {
namespace {

// The first piece is what the layout is worked out from, and holds a header and a row of any length.
constexpr std::size_t piece_bytes = 3 * max_row_bytes;

class File {
 public:
  explicit File(const std::filesystem::path& path) : file_{std::fopen(path.c_str(), "rb")} {
    if (!file_) fail();
  }

  std::string_view next_piece() {
    const std::size_t size = std::fread(buffer_.data(), 1, buffer_.size(), file_.get());
    if (std::ferror(file_.get()) != 0) fail();
    return {buffer_.data(), size};
  }

  bool at_end() const { return std::feof(file_.get()) != 0; }

 private:
  struct Close {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  [[noreturn]] static void fail() { throw InputError{std::generic_category().message(errno)}; }

  std::vector<char> buffer_ = std::vector<char>(piece_bytes);
  std::unique_ptr<std::FILE, Close> file_;
};

// Things of one kind that were left out: how many, and the first.
struct Tally {
  std::uint64_t count = 0;
  std::string first;

  void add(const Row& row, std::string_view cell) {
    if (count++ == 0) first = core::quote(cell) + " on line " + std::to_string(row.line);
  }

  std::string describe(std::string_view one, std::string_view many) const {
    return core::count_of(count, one, many) + (count == 1 ? " (" : " (the first is ") + first + ')';
  }
};

class Converter {
 public:
  Converter(Layout layout, const std::function<void(const Cell&)>& visit)
      : layout_{std::move(layout)}, visit_{visit}, columns_(layout_.columns.size()) {}

  void add(const Row& row) {
    if (row.line <= layout_.header_line || row.is_comment || row.cells == layout_.header) return;
    if (row.cells.size() > layout_.columns.size()) {
      if (layout_.header_line != 0) throw too_many_cells(row);
      for (std::size_t i = columns_.size(); i != row.cells.size(); ++i)
        layout_.columns.push_back({"column_" + std::to_string(i + 1)});
      columns_.resize(row.cells.size());
    }
    std::optional<std::int64_t> step;
    std::optional<std::int64_t> time;
    for (std::size_t i = 0; i != row.cells.size(); ++i) {
      const ColumnRole role = layout_.columns[i].role;
      if ((role != ColumnRole::step && role != ColumnRole::time) || is_missing(row.cells[i])) continue;
      std::optional<std::int64_t>& place = role == ColumnRole::step ? step : time;
      place = role == ColumnRole::step ? step_of(row.cells[i]) : time_of(row, i);
      if (place) continue;
      // "Total", "mean": its numbers are no samples.
      if (row.cells[i].find_first_of("0123456789") == std::string::npos && !is_number(row.cells[i])) {
        return worded_rows_.add(row, row.cells[i]);
      }
      columns_[i].unread.add(row, row.cells[i]);
    }
    for (std::size_t i = 0; i != row.cells.size(); ++i) {
      if (layout_.columns[i].role != ColumnRole::series) continue;
      if (const auto value = parse_number(row.cells[i], layout_.decimal_mark)) {
        columns_[i].has_samples = true;
        visit_({i, layout_.columns[i].name, *value, step, time});
      } else if (!is_missing(row.cells[i])) {
        columns_[i].unread.add(row, row.cells[i]);
      }
    }
  }

  std::vector<std::string> notes() && {
    std::vector<std::string> notes = std::move(layout_.notes);
    if (worded_rows_.count != 0)
      notes.push_back("skipped " + worded_rows_.describe("row", "rows") +
                      " with a word for a step or a time");
    for (std::size_t i = 0; i != columns_.size(); ++i) {
      const std::string column = "column " + core::quote(layout_.columns[i].name);
      const ColumnRole role = layout_.columns[i].role;
      const Tally& unread = columns_[i].unread;
      if (role == ColumnRole::text) notes.push_back(column + " is left out: it holds text, not numbers");
      if (role == ColumnRole::row_numbers) notes.push_back(column + " is left out: it only numbers the rows");
      if (role == ColumnRole::series && !columns_[i].has_samples && unread.count == 0)
        notes.push_back(column + " is left out: it is empty");
      if (unread.count == 0) continue;
      const char* expected = role == ColumnRole::step ? "a whole number"
                             : role == ColumnRole::time
                                 ? "a time, or does not show whether the day or the month comes first"
                                 : "a number";
      notes.push_back(column + ": left out " + unread.describe("cell", "cells") + ", as it is not " +
                      expected);
    }
    return notes;
  }

 private:
  struct ColumnState {
    bool has_samples = false;
    Tally unread;
  };

  InputError too_many_cells(const Row& row) const {
    return {row.line, "the row has " + std::to_string(row.cells.size()) + " cells, but the header on line " +
                          std::to_string(layout_.header_line) + " has " +
                          std::to_string(layout_.header.size()) +
                          (layout_.separator == ',' && layout_.header.size() == 1
                               ? "; if its commas are decimal marks, use --decimal ,"
                               : "; name every column, and quote cells that hold the separator")};
  }

  std::optional<std::int64_t> step_of(std::string_view cell) const {
    constexpr double largest = 9e18;  // just inside an int64_t
    const auto number = parse_number(cell, layout_.decimal_mark);
    if (!number || !(std::abs(*number) < largest) || *number != std::floor(*number)) return std::nullopt;
    return static_cast<std::int64_t>(*number);
  }

  std::optional<std::int64_t> time_of(const Row& row, std::size_t column) {
    if (const auto number = parse_number(row.cells[column], layout_.decimal_mark)) {
      return layout_.has_serial_dates ? time_from_serial_date(*number) : time_from_number(*number);
    }
    const auto date = parse_date(row.cells[column], layout_.date_order);
    if (date && layout_.date_order == DateOrder::unknown) layout_.date_order = date->shows;
    if (!date || (date->is_ambiguous && layout_.date_order == DateOrder::unknown)) return std::nullopt;
    return date->time;
  }

  Layout layout_;
  const std::function<void(const Cell&)>& visit_;
  std::vector<ColumnState> columns_;
  Tally worded_rows_;
};

}  // namespace

std::vector<std::string> read_table(const std::filesystem::path& path, std::optional<char> decimal_mark,
                                    const std::function<void(const Cell&)>& visit) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  File file{path};
  std::string_view start = file.next_piece();
  if (start.starts_with(byte_order_mark)) start.remove_prefix(byte_order_mark.size());

  Layout layout = find_layout(start, file.at_end(), decimal_mark);
  RowReader reader{[&] { return start.empty() ? file.next_piece() : std::exchange(start, {}); },
                   layout.separator};
  Converter converter{std::move(layout), visit};
  for (Row row; reader.next(row);) converter.add(row);
  return std::move(converter).notes();
}

}  // namespace ringtap::table
