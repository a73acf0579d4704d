#include "core/text.hpp"

#include <algorithm>
#include <cstdlib>

#include <boost/locale/utf.hpp>

namespace ringtap::core {

std::string_view utf8_prefix(std::string_view text, std::size_t bytes) noexcept {
  if (text.size() <= bytes) return text;
  using Utf8 = boost::locale::utf::utf_traits<char>;
  for (int stepped = 1; stepped < Utf8::max_width && bytes != 0 && Utf8::is_trail(text[bytes]); ++stepped)
    --bytes;
  return text.substr(0, bytes);
}

std::string shorten(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return std::string{text};
  return std::string{utf8_prefix(text, bytes - ellipsis.size())}.append(ellipsis);
}

std::string printable(std::string_view text) {
  namespace utf = boost::locale::utf;
  constexpr std::string_view hex = "0123456789abcdef";
  std::string out;
  out.reserve(text.size());
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    const char* next = at;
    const utf::code_point c = utf::utf_traits<char>::decode(next, end);
    const bool turns_text = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);  // Unicode's UAX #9
    const bool is_control = c < 0x20 || (c >= 0x7f && c <= 0x9f) || turns_text;
    if (is_control || c == utf::illegal || c == utf::incomplete) {
      const auto byte = static_cast<unsigned char>(*at++);
      out += {'\\', 'x', hex[byte >> 4U], hex[byte & 15U]};
    } else {
      out.append(at, next);
      at = next;
    }
  }
  return out;
}

std::string printable_lines(std::string_view text) {
  std::string out;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    out.append(printable(text.substr(0, end))) += '\n';
  return out + printable(text);
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 120;  // bytes: a message stays readable
  return '"' + printable(shorten(text, longest)) + '"';
}

std::string lower_case(std::string_view text) {
  std::string out{text};
  for (char& c : out) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return out;
}

std::string_view trim(std::string_view text) noexcept {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string> split_list(std::string_view text, char separator) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(separator));
    if (!trim(item).empty()) items.emplace_back(trim(item));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return items;
}

// A spreadsheet runs a cell that starts like a formula, quoted or not. An apostrophe before it keeps it
// text. One that splits at semicolons ignores our quotes, so what follows a semicolon is guarded too.
std::string csv_cell(std::string_view text) {
  const std::string safe = printable(text);
  std::string out;
  bool starts_cell = true;
  for (const char c : safe) {
    if (starts_cell && (c == '=' || c == '+' || c == '-' || c == '@')) out += '\'';
    starts_cell = c == ';' || (starts_cell && (c == ' ' || c == '"'));
    out.append(c == '"' ? 2 : 1, c);
  }
  return safe.find_first_of(",;\" ") != std::string::npos ? '"' + out + '"' : out;
}

std::string_view variable(const char* name) noexcept {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): as safe as the host's own
  return trim(value != nullptr ? value : "");
}

bool glob_match(std::string_view pattern, std::string_view text) noexcept {
  const std::size_t first_star = pattern.find('*');
  if (first_star == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, first_star))) return false;
  text.remove_prefix(first_star);
  pattern.remove_prefix(first_star + 1);
  // Between stars, the earliest match of each part leaves the most room for the rest.
  for (std::size_t star = 0; (star = pattern.find('*')) != std::string_view::npos;
       pattern.remove_prefix(star + 1)) {
    const std::size_t found = text.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + star);
  }
  return text.ends_with(pattern);
}

}  // namespace ringtap::core
