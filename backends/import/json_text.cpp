// Making the text of a JSON file fit for a strict parser.
#include "import/json_records.hpp"

#include "import/row_reader.hpp"

namespace ringtap::importing {
namespace {

bool is_blank(char c) noexcept { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

bool ends_token(char c) noexcept {
  return is_blank(c) || c == ',' || c == ':' || c == '"' || c == '[' || c == ']' || c == '{' || c == '}';
}

}  // namespace

// A run of blanks counts as a token too, as the parser keeps all that it has read since the last one.
std::size_t NumberQuoter::add(char c, std::string& out) {
  if (has_comma_ && !is_blank(c)) {
    if (c != '}' && c != ']') out += ',';
    has_comma_ = false;
  }
  if (state_ == State::escape || state_ == State::string) {
    state_ = state_ == State::escape ? State::string
             : c == '\\'             ? State::escape
             : c == '"'              ? State::between
                                     : State::string;
  } else if (ends_token(c)) {
    if (state_ == State::number) out += '"';
    if (c == '"' || state_ == State::number) token_bytes_ = 0;
    state_ = c == '"' ? State::string : State::between;
    has_comma_ |= c == ',';
    if (c == ',') c = ' ';
  } else if (state_ == State::between) {
    const bool is_word = c == 't' || c == 'f' || c == 'n';  // true, false, null
    state_ = is_word ? State::word : State::number;
    if (!is_word) out += '"';
  }
  out += c;
  return ++token_bytes_;
}

std::string quote_numbers(std::string_view text) {
  NumberQuoter quoter;
  std::string out;
  out.reserve(2 * text.size());
  for (const char c : text) quoter.add(c, out);
  return out;
}

bool JsonText::take(char& c) {
  if (piece_.empty()) piece_ = input_.next();
  if (piece_.empty()) return false;
  c = piece_.front();
  piece_.remove_prefix(1);
  if (last_ == '\n' || (last_ == '\r' && c != '\n')) ++line_;
  last_ = c;
  return true;
}

bool JsonText::next_line(std::string& line) {
  line.clear();
  for (char c = 0; take(c); line += c) {
    if (c == '\n' || c == '\r') return true;
    if (line.size() == max_row_bytes) throw InputError{line_, "the line is longer than the limit of 1 MiB"};
  }
  return !line.empty();
}

// A character at a time, so that line() is the parser's.
bool JsonText::refill() {
  if (taken_ != ready_.size()) return true;
  char c = 0;
  if (!take(c)) return false;
  ready_.clear();
  taken_ = 0;
  if (quoter_.add(c, ready_) > max_row_bytes)
    throw InputError{line_, "a value is longer than the limit of 1 MiB"};
  return true;
}

bool JsonText::skip_blanks() {
  for (; refill(); ++taken_) {
    if (!is_blank(ready_[taken_])) return true;
  }
  return false;
}

}  // namespace ringtap::importing
