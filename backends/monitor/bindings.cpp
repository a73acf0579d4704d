#include "monitor/bindings.hpp"

#include <sstream>

#include "analysis/rules.hpp"
#include "export/snapshot_json.hpp"

namespace ringtap {

SeriesRule detail::rule_from(std::string_view text) { return analysis::parse_rule(text); }

Limit detail::limit_from(std::string_view text) { return analysis::parse_limit(text); }

std::string detail::to_json(const Anomaly& anomaly) {
  return exporters::text_of(exporters::json_of(anomaly));
}

std::string detail::to_json(const Snapshot& snapshot) {
  using exporters::Json;
  std::ostringstream out;
  exporters::write_json(
      snapshot, {{"processes", Json::array()}, {"notes", Json::array()}, {"text", to_string(snapshot)}}, out);
  return std::move(out).str();
}

}  // namespace ringtap
