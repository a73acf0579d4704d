// The lines of an input that are not blank, with their numbers.
#pragma once

#include <optional>

#include "import/input.hpp"

namespace ringtap::importing {

struct TextLine {
  std::uint64_t number = 0;  // from 1
  std::string_view text;     // of one that is too long, only its start
  bool is_too_long = false;  // than max_row_bytes
  bool is_open = false;      // the input ends in it, with no line feed
};

class LineSplitter {
 public:
  explicit LineSplitter(Input& input) noexcept : input_{input} {}

  // Nothing at the end. A line lasts until the one after it is asked for. They throw InputError.
  std::optional<TextLine> next();
  const std::optional<TextLine>& peek();

 private:
  std::optional<TextLine> split_off();

  Input& input_;
  std::string_view piece_;
  std::string joined_;  // a line that lies in several pieces
  std::uint64_t lines_ = 0;
  std::optional<TextLine> peeked_;
};

}  // namespace ringtap::importing
