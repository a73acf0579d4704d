#include "explain/place.hpp"

#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::explain {

// A scope that comes after the stack is another thread's.
Place Place::of(std::span<const Evidence> evidence) {
  Place place;
  for (const Evidence& each : evidence) {
    const auto waits = each.figures.find(in_collective);
    if (waits == each.figures.end()) continue;
    if (each.kind == EvidenceKind::stack) {
      place.line = each.name;
    } else if (place.is_known()) {
      break;
    } else {
      place.scope = each.name;
      place.seconds = each.figures.at("seconds");
    }
    place.is_in_collective = place.is_in_collective || waits->second != 0;
  }
  return place;
}

std::string Place::text(bool with_time) const {
  if (!is_known()) return "in no scope";
  std::string words = scope.empty() ? "" : "in " + core::quote(scope);
  if (!scope.empty() && with_time) words += " (for " + core::format_seconds(seconds) + ')';
  return line.empty() ? words : words + (words.empty() ? "at " : ", at ") + core::printable(line);
}

}  // namespace ringtap::explain
