// What a program printed, as plain lines: without colour codes, and with each frame of a progress bar as a
// line of its own. The text may come in pieces of any size.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "import/omissions.hpp"

namespace ringtap::importing {

class LogText {
 public:
  // Gets each line that is not empty, and the number of the file's line that it is in.
  using Visit = std::function<void(std::string_view line, std::uint64_t number)>;

  void add(std::string_view piece, const Visit& visit);

  // The last line needs no line ending.
  void finish(const Visit& visit) { end_line(visit); }

  // Lines past max_row_bytes are not visited. Returns whether there were any.
  bool note_long_lines(std::vector<std::string>& notes) const {
    if (long_lines_.count != 0)
      notes.push_back("skipped " + long_lines_.describe("line", "lines") + " past the limit of 1 MiB");
    return long_lines_.count != 0;
  }

 private:
  void end_line(const Visit& visit);

  std::string open_;  // the line so far
  std::string plain_;
  std::uint64_t number_ = 1;
  Omissions long_lines_;
};

}  // namespace ringtap::importing
