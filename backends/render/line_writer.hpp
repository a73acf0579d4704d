// Events as event lines, the JSON Lines that docs/reading.md specifies. import/event_lines.hpp reads them.
#pragma once

#include <map>
#include <set>

#include "config/line_context.hpp"
#include "render/printers.hpp"

namespace ringtap::render {

// For the events of one reader.
class LineWriter {
 public:
  explicit LineWriter(std::ostream& out) noexcept : out_{out} {}

  void write(const Event& event, const config::LineContext& context);

 private:
  bool needs_schema(const Event& event);

  std::ostream& out_;
  TimeFormatter times_;
  std::map<std::string_view, const Schema*> schemas_;                // that a reader now has for each name
  std::set<std::pair<const Properties*, const Schema*>> described_;  // by each process
};

}  // namespace ringtap::render
