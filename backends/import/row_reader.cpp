#include "import/row_reader.hpp"

#include "import/input.hpp"

namespace ringtap::importing {

bool RowReader::next(Row& row) {
  while (peek() != end_of_text) {
    read_row(row);
    cells_read_ = row.cells.size();
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) return true;
  }
  return false;
}

int RowReader::peek() {
  if (piece_.empty() && !at_end_) {
    piece_ = source_();
    at_end_ = piece_.empty();
  }
  return at_end_ ? end_of_text : static_cast<unsigned char>(piece_.front());
}

// Every line ending comes out as '\n'.
int RowReader::take() {
  const int c = peek();
  if (c == end_of_text) return c;
  piece_.remove_prefix(1);
  if (c == '\0')
    throw InputError{
        line_, "this is not UTF-8 text (it has a NUL byte, as UTF-16 and binary files do); save it in UTF-8"};
  if (++row_bytes_ > max_row_bytes)
    throw InputError{row_line_, "the row is longer than the limit of 1 MiB; is a quote left open?"};
  if (c != '\r' && c != '\n') return c;
  if (c == '\r' && peek() == '\n') piece_.remove_prefix(1);
  ++line_;
  return '\n';
}

bool RowReader::ends_cell(int c) const noexcept {
  return c == separator_ || c == '\n' || c == '\r' || c == end_of_text || (separator_ == ' ' && c == '\t');
}

void RowReader::read_row(Row& row) {
  row.line = row_line_ = line_;
  row_bytes_ = 0;
  row.cells.clear();
  row.is_comment = peek() == '#';
  if (row.is_comment) take();
  for (int last = separator_; last != '\n' && last != end_of_text; last = take()) {
    if (row.cells.size() == max_columns)
      throw InputError{row.line, "there are more columns than the limit of 4,096"};
    std::string& cell = row.cells.emplace_back();
    while (is_blank(peek())) take();
    if (peek() == '"' && !row.is_comment) read_quoted(cell);
    while (!ends_cell(peek())) cell += static_cast<char>(take());
    while (!cell.empty() && is_blank(cell.back())) cell.pop_back();
  }
  // A spreadsheet's "#N/A" or "#DIV/0!" is a cell, and so is the heading "#".
  const std::string& first = row.cells.front();
  if (row.is_comment &&
      (first.empty() || first == "N/A" || (first.ends_with('!') && first.find(' ') == std::string::npos))) {
    row.is_comment = first.empty() && row.cells.size() == 1;
    if (!row.is_comment) row.cells.front().insert(0, "#");
  }
}

void RowReader::read_quoted(std::string& cell) {
  take();
  for (int c = take(); c != '"' || peek() == '"'; c = take()) {
    if (c == end_of_text) throw InputError{row_line_, "a quote is never closed"};
    if (c == '"') take();
    cell += static_cast<char>(c);
  }
}

}  // namespace ringtap::importing
