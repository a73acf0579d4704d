#include "render/line_writer.hpp"

#include <cmath>

#include "config/properties.hpp"
#include "core/catalogue.hpp"
#include "core/encode.hpp"
#include "core/format.hpp"
#include "core/schema_words.hpp"
#include "render/json.hpp"

namespace ringtap::render {
namespace {

Json declaration_of(const Schema& schema) {
  Json fields = Json::array();
  for (const FieldSchema& field : schema) {
    Json& json =
        fields.emplace_back(Json{{"name", field.name},
                                 {"type", core::type_names.at(static_cast<std::size_t>(field.type))},
                                 {"role", core::role_names.at(static_cast<std::size_t>(field.role))}});
    if (!field.unit.empty()) json["unit"] = field.unit;
    if (field.preset != Preset::automatic) json["preset"] = to_string(field.preset);
    if (field.series_role != SeriesRole::automatic) json["series_role"] = to_string(field.series_role);
  }
  Json json{{"fields", std::move(fields)},
            {"level", core::level_names.at(static_cast<std::size_t>(schema.level))}};
  if (!schema.wording.empty()) json["wording"] = schema.wording;
  return json;
}

Json json_of_ticks(const std::vector<core::Record>& ticks, TimeFormatter& times) {
  const auto text = [&](auto time) { return times.format(Time{std::chrono::nanoseconds{time}}); };
  Json all = Json::array();
  for (const core::Record& tick : ticks) {
    Json& json = all.emplace_back(Json{{"time", text(tick.time)}});
    if (core::dropped_at(tick) != 0) json["dropped"] = core::dropped_at(tick);
    if (core::work_dropped_at(tick) > core::dropped_work::is_known)
      json["dropped_work"] = core::work_dropped_at(tick);
    if (const core::Pause pause = core::pause_at(tick); pause.end != 0)
      json.update({{"paused", text(pause.start)}, {"resumed", text(pause.end)}});
  }
  return all;
}

// That which its Series was given.
SeriesRole role_of_series(const Event& event) {
  SeriesRole role = SeriesRole::automatic;
  for (const FieldSchema& field : event.schema()) {
    if (field.type != FieldType::series) continue;
    const auto id = detail::load<core::NameId>(core::EventAccess::records(event).front(), field.offset);
    if (id != 0) role = core::EventAccess::catalogue(event).series(id).role;
  }
  return role;
}

void add_fields(const Event& event, Json& line) {
  Json fields = Json::object();
  Json nonfinite;
  for (std::size_t index = 0; const FieldSchema& field : event.schema()) {
    const std::string name{field.name};
    const FieldValue value = event.field(index++);
    std::visit(
        Overloaded{[](std::monostate) {},
                   [&](std::chrono::nanoseconds duration) { fields[name] = core::seconds_of(duration); },
                   [&](auto other) {
                     fields[name] = field.type == FieldType::tags ? Json(event.tags()) : Json(other);
                   }},
        value);
    if (const auto* number = std::get_if<double>(&value); number != nullptr && !std::isfinite(*number))
      nonfinite[name] = core::format_exactly(*number);
  }
  line["fields"] = std::move(fields);
  if (!nonfinite.is_null()) line["nonfinite"] = std::move(nonfinite);
}

}  // namespace

void LineWriter::write(const Event& event, const config::LineContext& context) {
  namespace key = config::key;
  const Properties& process = event.process();
  Json line{{"time", times_.format(event.time())}, {"stream", config::text_of(process, key::stream)}};
  if (process.contains(key::rank)) line["rank"] = config::text_of(process, key::rank);
  if (const ThreadInfo thread = event.thread(); thread.id != 0 || !thread.name.empty())
    line.update({{"thread", thread.name}, {"thread_id", thread.id}});
  if (!event.experiment().empty()) line["experiment"] = event.experiment();
  line["event"] = event.name();
  if (const Labels labels = core::EventAccess::series_labels(event); !labels.empty()) line["labels"] = labels;
  if (const SeriesRole role = role_of_series(event); role != SeriesRole::automatic)
    line["role"] = to_string(role);
  add_fields(event, line);

  if (needs_schema(event)) line["schema"] = declaration_of(event.schema());
  if (context.order) line["process"] = {{"order", *context.order}, {"properties", process}};
  if (!context.ticks.empty()) line["ticks"] = json_of_ticks(context.ticks, times_);
  if (const auto& end = context.end)
    line["end"] = {
        {"ending", end->ending}, {"notes", end->notes}, {"ticks", json_of_ticks(end->ticks, times_)}};
  out_ << text_of(line) << '\n';
}

// Each process says its own, so that its lines can be taken out. Two types may have one name.
bool LineWriter::needs_schema(const Event& event) {
  const core::Catalogue& catalogue = core::EventAccess::catalogue(event);
  const Schema* const schema = &event.schema();
  const bool is_new = described_.emplace(&event.process(), schema).second;
  const Schema* const before = std::exchange(schemas_[schema->name], schema);
  if (before != nullptr && before != schema) return true;
  return is_new && catalogue.find_builtin(schema->name) != core::EventAccess::records(event).front().event;
}

}  // namespace ringtap::render
