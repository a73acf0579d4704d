#include "sinks/webhook/digest.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::sinks {

std::string Digest::text(const std::string& source) const {
  const bool is_resolved = topic == Topic::recoveries;
  const std::uint64_t all = listed.size() + more;
  std::string text = "ringtap: " +
                     (is_resolved ? core::count_of(all, "incident", "incidents") + " resolved"
                                  : core::count_of(all, "anomaly", "anomalies")) +
                     " in " + source;
  for (const Anomaly& anomaly : listed) {
    text.append(is_resolved ? "\n• resolved, " : "\n• ").append(to_string(anomaly.severity)).append(" ");
    text.append(to_string(anomaly.kind)).append(": ").append(core::shorten(anomaly.message, longest_line));
    for (std::size_t i = 0; !is_resolved && i != std::min(anomaly.evidence.size(), lines_of_evidence); ++i)
      text.append("\n    ◦ ").append(core::shorten(anomaly.evidence[i].text, longest_line));
  }
  return more != 0 ? text + "\n… and " + core::format_count(more) + " more, none of them worse" : text;
}

bool Digest::shorten() {
  if (lines_of_evidence != 0) {
    --lines_of_evidence;
    return true;
  }
  if (listed.size() <= 1) return false;
  listed.erase(
      std::next(std::ranges::min_element(listed.rbegin(), listed.rend(), {}, &Anomaly::severity)).base());
  ++more;
  return true;
}

}  // namespace ringtap::sinks
