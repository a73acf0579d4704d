#include "import/log_text.hpp"

#include <algorithm>
#include <array>

#include "import/row_reader.hpp"

namespace ringtap::importing {
namespace {

constexpr char escape = '\x1b';

// Some bars go back with backspaces, and a log on a network disk may have a hole of NULs.
bool ends_frame(char c) noexcept { return c == '\n' || c == '\r' || c == '\b' || c == '\0'; }

// As ECMA-48 has them: a control sequence, an operating system command, or two or three bytes.
std::size_t escape_length(std::string_view text) noexcept {
  if (text.size() < 2) return 1;
  if (text[1] == ']') {
    const std::size_t end = text.find_first_of("\a\x1b", 2);
    return end == std::string_view::npos ? text.size() : end + (text[end] == '\a' ? 1 : 0);
  }
  const bool is_control = text[1] == '[';
  std::size_t last = is_control ? 2 : 1;
  while (last != text.size() && text[last] >= ' ' && text[last] < (is_control ? '@' : '0')) ++last;
  return std::min(last + 1, text.size());
}

// Of "[31m", which is left of a colour code in text that was copied from a web page. 0 for anything else.
std::size_t bare_colour_length(std::string_view text) noexcept {
  const std::size_t end = text.find_first_not_of("0123456789;", 1);
  const bool is_colour = end != std::string_view::npos && end > 1 && text[end] == 'm' &&
                         !text.substr(end).starts_with("m]") && !text.substr(end).starts_with("ms]");
  return is_colour ? end + 1 : 0;
}

// Appends the character that `text` begins with, which is not ASCII, and returns its length. Punctuation
// becomes its ASCII twin, and the lines of a box, the blocks of a bar and emoji become a separator.
std::size_t append_plain(std::string_view text, std::string& out) {
  constexpr auto twins = std::to_array<std::pair<std::string_view, char>>({
      {"\u00a0", ' '},
      {"\u202f", ' '},
      {"\ufeff", ' '},
      {"\ufe0f", ' '},
      {"−", '-'},
      {"：", ':'},
      {"，", ','},
      {"‘", '\''},
      {"’", '\''},
      {"“", '"'},
      {"”", '"'},
  });
  for (const auto& [wide, plain] : twins) {
    if (!text.starts_with(wide)) continue;
    out += plain;
    return wide.size();
  }
  const std::size_t symbol = text.starts_with("\xe2") ? 3 : text.starts_with("\xf0\x9f") ? 4 : 0;
  const bool is_symbol = symbol != 0 && text.size() >= symbol && (text[1] & 0xc0) == 0x80;
  out += is_symbol ? '|' : text.front();
  return is_symbol ? symbol : 1;
}

void make_plain(std::string_view text, std::string& out) {
  const auto is_special = [](char c) { return c == escape || c == '[' || (c & 0x80) != 0; };
  out.clear();
  for (;;) {
    const std::string_view run{text.begin(), std::ranges::find_if(text, is_special)};
    out += run;
    text.remove_prefix(run.size());
    if (text.empty()) return;
    const std::size_t code = text.front() == escape ? escape_length(text)
                             : text.front() == '['  ? bare_colour_length(text)
                                                    : append_plain(text, out);
    if (code == 0) out += '[';
    text.remove_prefix(std::max<std::size_t>(code, 1));
  }
}

}  // namespace

void LogText::add(std::string_view piece, const Visit& visit) {
  for (;;) {
    const std::string_view part{piece.begin(), std::ranges::find_if(piece, ends_frame)};
    open_ += part.substr(0, max_row_bytes + 1 - open_.size());
    if (part.size() == piece.size()) return;
    end_line(visit);
    if (piece[part.size()] == '\n') ++number_;
    piece.remove_prefix(part.size() + 1);
  }
}

void LogText::end_line(const Visit& visit) {
  if (open_.empty()) return;
  const bool is_too_long = open_.size() > max_row_bytes;
  is_too_long ? long_lines_.add(number_, open_) : make_plain(open_, plain_);
  open_.clear();
  if (!is_too_long) visit(plain_, number_);
}

}  // namespace ringtap::importing
