// What an exported event line tells besides its event, so that the lines can be analysed as their recording
// is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ringtap/detail/record.hpp>

namespace ringtap::config {

struct LineContext {
  struct End {
    std::string ending;
    std::vector<std::string> notes;
    std::vector<detail::Record> ticks;  // after the event
  };

  std::optional<std::size_t> order{};   // on a process's first line: how many began before it
  std::vector<detail::Record> ticks{};  // since the process's line before, those that bear on the analysis
  std::optional<End> end{};             // on its last line
};

}  // namespace ringtap::config
