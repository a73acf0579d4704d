#include "export/snapshot_json.hpp"

#include "export/summary_sheets.hpp"

namespace ringtap::exporters {
namespace {

using exporters::json_of;

Json json_of(const Statistics& all) {
  return {{"count", all.count}, {"mean", all.mean}, {"stddev", all.stddev}, {"min", all.min},
          {"max", all.max},     {"p50", all.p50},   {"p90", all.p90},       {"p95", all.p95},
          {"p99", all.p99},     {"p999", all.p999}};
}

Json json_of(const SeriesSummary& series) {
  Json json{{"name", series.name},
            {"labels", series.labels},
            {"unit", series.unit},
            {"preset", to_string(series.preset)},
            {"nonfinite", series.nonfinite},
            {"direction", to_string(series.direction)},
            {"too_short", series.is_too_short}};
  json.update(json_of(series.total));
  return json;
}

Json json_of(const Figures& figures) {
  Json json;
  for (const Figure& figure : figures) {
    json[figure.key] = std::visit(
        []<class Value>(const Value& value) -> Json {
          if constexpr (std::is_same_v<Value, Statistics>) {
            return json_of(value);
          } else if constexpr (std::is_empty_v<Value>) {
            return nullptr;
          } else {
            return value;
          }
        },
        figure.value);
  }
  return json;
}

Json json_of(const Sheet& sheet) {
  Json json{{"experiment", sheet.experiment}};
  if (sheet.subject_key != nullptr) json[sheet.subject_key] = sheet.subject;
  json.update(json_of(sheet.figures));
  if (sheet.stages) {
    for (const Figures& stage : *sheet.stages) json["stages"].push_back(json_of(stage));
  }
  return json;
}

Json json_of(const Pattern& pattern) {
  const auto text_or_null = [](const std::string& text) { return text.empty() ? Json(nullptr) : Json(text); };
  return {{"series", pattern.series},
          {"labels", pattern.labels},
          {"type", to_string(pattern.type)},
          {"direction", to_string(pattern.direction)},
          {"magnitude", pattern.magnitude},
          {"confidence", pattern.confidence},
          {"period", or_null(pattern.period)},
          {"score", pattern.score},
          {"other", text_or_null(pattern.other)},
          {"other_labels", pattern.other_labels},
          {"hint", text_or_null(pattern.hint)},
          {"message", pattern.message}};
}

// An item a line, and one at a time: a million anomalies as one Json would take gigabytes.
template <class T>
void write_list(std::string_view key, const std::vector<T>& items, std::ostream& out) {
  out << ",\n \"" << key << "\": [";
  for (const T& item : items) out << (&item == items.data() ? "\n  " : ",\n  ") << text_of(json_of(item));
  out << ']';
}

}  // namespace

void write_json(const Snapshot& snapshot, const Json& further, std::ostream& out) {
  const Counts& events = snapshot.events;
  out << "{\"events\": "
      << text_of({{"emitted", events.emitted}, {"delivered", events.delivered}, {"dropped", events.dropped}});
  write_list("series", snapshot.series, out);
  write_list("anomalies", snapshot.anomalies, out);
  out << ",\n \"earlier_anomalies\": " << text_of(snapshot.earlier_anomalies);
  write_list("patterns", snapshot.patterns, out);
  for (const Binder& binder : binders_of(snapshot)) write_list(binder.key, binder.sheets, out);
  for (const auto& [key, value] : further.items()) out << ",\n \"" << key << "\": " << text_of(value);
  out << "}\n";
}

}  // namespace ringtap::exporters
