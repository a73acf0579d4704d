// Splitting a stream of text into rows and cells, as RFC 4180 has it, with any separator and line ending.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ringtap::importing {

inline constexpr std::size_t max_row_bytes = std::size_t{1} << 20U;
inline constexpr std::size_t max_columns = 4096;
inline constexpr std::size_t max_nesting = 64;

struct Row {
  std::uint64_t line = 0;          // where it starts, from 1
  std::vector<std::string> cells;  // without the blanks around them, and without empty ones at the end
  bool is_comment = false;         // it starts with '#', which is not in its first cell
};

class RowReader {
 public:
  // Gives the next piece of the text, or an empty one at its end. A piece lasts until the next call.
  using Source = std::function<std::string_view()>;

  // A separator of ' ' stands for any run of blanks.
  RowReader(Source source, char separator)
      : source_{std::move(source)}, separator_{static_cast<unsigned char>(separator)} {}

  // Skips empty rows, and returns false at the end. Throws InputError past a limit, for a quote that is
  // never closed, and for bytes that no text has.
  bool next(Row& row);

  // Of the last row: its cells, empty ones too; and whether the text ends in it, with no line ending.
  std::size_t cells_read() const noexcept { return cells_read_; }
  bool is_row_open() const noexcept { return at_end_ && line_ == row_line_; }

 private:
  static constexpr int end_of_text = -1;

  int peek();
  int take();
  void read_row(Row& row);
  void read_quoted(std::string& cell);
  bool is_blank(int c) const noexcept { return c == ' ' || (c == '\t' && separator_ != '\t'); }
  bool ends_cell(int c) const noexcept;

  Source source_;
  int separator_;
  std::string_view piece_;
  bool at_end_ = false;
  std::uint64_t line_ = 1;
  std::uint64_t row_line_ = 1;
  std::size_t row_bytes_ = 0;
  std::size_t cells_read_ = 0;
};

}  // namespace ringtap::importing
