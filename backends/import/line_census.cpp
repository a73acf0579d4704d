#include "import/line_census.hpp"

#include <unordered_set>

#include "core/text.hpp"
#include "import/json_records.hpp"
#include "import/log_line.hpp"
#include "import/log_text.hpp"

namespace ringtap::importing {

LineCensus weigh_lines(std::string_view start) {
  constexpr int enough_lines = 4000;  // more than the settings and the model that a job prints first
  constexpr std::size_t piece_bytes = 16'384;
  const bool may_be_json = looks_like_json(start);
  LineCensus census;
  LogLine line;
  std::unordered_set<std::string> names;
  const LogText::Visit count = [&](std::string_view text, std::uint64_t /*number*/) {
    const std::size_t first = text.find_first_not_of("{[, \t");
    if (may_be_json && first != std::string_view::npos && text[first] == '"') {
      ++census.of_json;
      return;
    }
    scan_log_line(text, '.', line);
    if (line.for_comma > 0) scan_log_line(text, ',', line);
    if (line.named_numbers <= line.unnamed_numbers) {
      census.of_a_table += line.unnamed_numbers != 0 ? 1 : 0;
      return;
    }
    bool recurs = false;
    for (Measurement& each : line.measurements) recurs = !names.insert(std::move(each.name)).second || recurs;
    census.of_a_log += recurs ? 1 : 0;
    census.for_comma += line.for_comma;
  };
  LogText text;
  for (; !start.empty() && census.of_a_log + census.of_a_table + census.of_json < enough_lines;
       start.remove_prefix(std::min(start.size(), piece_bytes)))
    text.add(start.substr(0, piece_bytes), count);
  text.finish(count);
  return census;
}

}  // namespace ringtap::importing
