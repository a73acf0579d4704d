// A snapshot as JSON.
#include "render/reports.hpp"

#include <sstream>

#include "core/format.hpp"
#include "render/figures.hpp"
#include "render/json.hpp"

namespace ringtap::render {
namespace {

using render::json_of;

Json seconds_or_null(std::optional<Time> time) { return time ? Json(core::seconds_of(*time)) : Json(); }
Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const Statistics& all) {
  return {{"count", all.count}, {"mean", all.mean}, {"stddev", all.stddev}, {"min", all.min},
          {"max", all.max},     {"p50", all.p50},   {"p90", all.p90},       {"p95", all.p95},
          {"p99", all.p99},     {"p999", all.p999}};
}

Json json_of(const SeriesSummary& series, bool is_whole) {
  Json json{{"name", series.name},
            {"labels", series.labels},
            {"unit", series.unit},
            {"preset", to_string(series.preset)},
            {"role", to_string(series.role)},
            {"nonfinite", series.nonfinite},
            {"direction", to_string(series.direction)},
            {"too_short", series.is_too_short},
            {"is_count", series.is_count},
            {"last", or_null(series.last)},
            {"best", or_null(series.best)}};
  json.update(json_of(series.total));
  if (is_whole)
    json.update(
        {{"total", json_of(series.total)}, {"recent", json_of(series.recent)}, {"outline", series.outline}});
  return json;
}

Json json_of(const Figures& figures) {
  const Overloaded convert{[](std::monostate) { return Json(); },
                           [](const Statistics& all) { return json_of(all); },
                           [](const auto& value) { return Json(value); }};
  Json json;
  for (const Figure& figure : figures) json[figure.key] = std::visit(convert, figure.value);
  return json;
}

Json json_of(const SummaryFigures& summary) {
  Json json{{"experiment", summary.experiment}};
  if (summary.subject_key != nullptr) json[summary.subject_key] = summary.subject;
  json.update(json_of(summary.figures));
  if (summary.config) json["config"] = *summary.config;
  for (const auto& [key, list] : summary.lists) {
    Json& items = json[key] = Json::array();
    for (const Figures& item : list) items.push_back(json_of(item));
  }
  return json;
}

Json json_of(const Pattern& pattern) {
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

Json json_of(const ProcessSummary& process) {
  return {{"properties", process.properties},
          {"ending", process.ending},
          {"read", process.read},
          {"lost",
           {{"dropped", process.dropped},
            {"unrecorded", process.unrecorded},
            {"damaged", process.damaged},
            {"deleted", process.deleted}}},
          {"last_seen", seconds_or_null(process.last_seen)},
          {"step", or_null(process.step)},
          {"loss", or_null(process.loss)},
          {"open_scope", text_or_null(process.open_scope)},
          {"open_since", seconds_or_null(process.open_since)},
          {"line", text_or_null(process.line)}};
}

Json json_of(const Evidence& evidence) {
  Json json{{"kind", to_string(evidence.kind)}, {"text", evidence.text}, {"name", evidence.name}};
  if (!evidence.labels.empty()) json["labels"] = evidence.labels;
  for (const auto& [key, figure] : evidence.figures) json.emplace(key, figure);
  return json;
}

// An item a line, and one at a time: a million anomalies as one Json would take gigabytes.
template <class T, class... More>
void write_list(std::string_view key, const std::vector<T>& items, std::ostream& out, More... more) {
  out << ",\n \"" << key << "\": [";
  for (const T& item : items)
    out << (&item == items.data() ? "\n  " : ",\n  ") << text_of(json_of(item, more...));
  out << ']';
}

}  // namespace

Json json_of(const Anomaly& anomaly) {
  Json incident;
  if (const auto& of = anomaly.incident)
    incident = {{"id", of->id}, {"ranks", of->ranks}, {"of_ranks", of->of_ranks}};
  Json evidence = Json::array();
  for (const Evidence& each : anomaly.evidence) evidence.push_back(json_of(each));
  return {{"series", anomaly.series},
          {"labels", anomaly.labels},
          {"kind", to_string(anomaly.kind)},
          {"severity", to_string(anomaly.severity)},
          {"row", anomaly.row},
          {"step", or_null(anomaly.step)},
          {"time", seconds_or_null(anomaly.time)},
          {"began", seconds_or_null(anomaly.began)},
          {"ended", seconds_or_null(anomaly.ended)},
          {"value", anomaly.value},
          {"expected", {anomaly.expected.low, anomaly.expected.high}},
          {"confidence", anomaly.confidence},
          {"message", anomaly.message},
          {"evidence", std::move(evidence)},
          {"incident", incident}};
}

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void write_json(const Snapshot& snapshot, JsonParts parts, std::ostream& out) {
  const bool is_whole = parts == JsonParts::whole;
  const auto write = [&](const char* key, const Json& value) {
    out << ",\n \"" << key << "\": " << text_of(value);
  };
  const Counts& counts = snapshot.events;
  Json events{{"emitted", counts.emitted}, {"delivered", counts.delivered}, {"dropped", counts.dropped}};
  if (is_whole) events["unrecorded"] = counts.unrecorded;
  out << "{\"events\": " << text_of(events);
  write_list("series", snapshot.series, out, is_whole);
  write_list("anomalies", snapshot.anomalies, out);
  write("earlier_anomalies", snapshot.earlier_anomalies);
  if (is_whole) write("worst", snapshot.worst ? Json(to_string(*snapshot.worst)) : Json());
  write_list("patterns", snapshot.patterns, out);
  for (const SummaryGroup& group : summary_groups(snapshot, is_whole))
    write_list(group.key, group.summaries, out);
  Json processes = Json::array();
  for (const ProcessSummary& process : snapshot.processes) processes.push_back(json_of(process));
  write("processes", processes);
  write("config", snapshot.config);
  write("notes", snapshot.notes);
  write("has_gaps", snapshot.has_gaps);
  if (parts != JsonParts::report) write("text", to_string(snapshot));
  out << "}\n";
}

}  // namespace ringtap::render

namespace ringtap::inline RINGTAP_ABI {

std::string to_json(const Snapshot& snapshot) {
  std::ostringstream out;
  render::write_json(snapshot, render::JsonParts::report, out);
  return std::move(out).str();
}

std::string to_json(const Anomaly& anomaly) { return render::text_of(render::json_of(anomaly)); }

}  // namespace ringtap::inline RINGTAP_ABI
