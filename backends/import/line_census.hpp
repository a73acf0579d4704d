// Whether a file is a log, by its first lines. A log may have a table in it, and a table a title with a
// number.
#pragma once

#include <string_view>

namespace ringtap::importing {

struct LineCensus {
  int of_a_log = 0;    // their numbers have names, and an earlier line had one of those
  int of_a_table = 0;  // their numbers have none
  int of_json = 0;
  int for_comma = 0;  // how many more numbers have a decimal comma than a point

  bool is_log() const noexcept { return of_a_log > of_json && 4 * of_a_log >= of_a_table; }
};

LineCensus weigh_lines(std::string_view start);

}  // namespace ringtap::importing
