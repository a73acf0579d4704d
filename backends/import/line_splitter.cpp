#include "import/line_splitter.hpp"

#include <utility>

#include "import/row_reader.hpp"

namespace ringtap::importing {

std::optional<TextLine> LineSplitter::next() {
  peek();
  return std::exchange(peeked_, std::nullopt);
}

const std::optional<TextLine>& LineSplitter::peek() {
  while (!peeked_ && (peeked_ = split_off())) {
    if (peeked_->text.find_first_not_of(" \t\r") == std::string_view::npos) peeked_.reset();
  }
  return peeked_;
}

std::optional<TextLine> LineSplitter::split_off() {
  const auto line_of = [&](std::string_view text, bool is_open) {
    return TextLine{++lines_, text, text.size() > max_row_bytes, is_open};
  };
  joined_.clear();
  for (;;) {
    if (piece_.empty()) piece_ = input_.next();
    if (piece_.empty()) return joined_.empty() ? std::nullopt : std::optional{line_of(joined_, true)};
    const std::size_t end = piece_.find('\n');
    const bool is_ended = end != std::string_view::npos;
    const std::string_view part = piece_.substr(0, end);
    piece_.remove_prefix(is_ended ? end + 1 : part.size());
    if (is_ended && joined_.empty()) return line_of(part, false);
    joined_.append(part.substr(0, max_row_bytes + 1 - joined_.size()));
    if (is_ended) return line_of(joined_, false);
  }
}

}  // namespace ringtap::importing
