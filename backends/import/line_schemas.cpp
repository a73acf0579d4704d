#include "import/line_schemas.hpp"

#include <algorithm>
#include <array>

#include <ringtap/anomaly.hpp>

#include "core/schema_words.hpp"
#include "core/text.hpp"

namespace ringtap::importing {
namespace {

constexpr std::size_t longest_name = 256;  // bytes, of an event, a field or a unit

// Wider than what a program can declare, for the habits of other languages. All of it is safe to print.
bool is_plain_name(std::string_view name) {
  const auto is_plain = [](char c) {
    return detail::is_name({&c, 1}, false) || std::string_view{".-/:"}.find(c) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= longest_name && std::ranges::all_of(name, is_plain);
}

std::string_view checked_name(std::string_view name) {
  if (is_plain_name(name)) return name;
  throw BadLine{core::quote(name) + " is no name: write letters, digits and _ . - / :"};
}

template <class Enum, class Spell>
Enum choice_in(const JsonValue& word, Enum unset, Enum last, Spell spell) {
  if (word.kind == JsonValue::null) return unset;
  std::string all;
  for (std::size_t i = 0; i <= static_cast<std::size_t>(last); ++i) {
    if (word.text == spell(static_cast<Enum>(i))) return static_cast<Enum>(i);
  }
  for (std::size_t i = 0; i <= static_cast<std::size_t>(last); ++i)
    all.append(i == 0 ? "one of " : ", ").append(spell(static_cast<Enum>(i)));
  word.refuse(all);
}

template <class Enum, std::size_t size>
Enum choice_in(const JsonValue& word, Enum unset, const std::array<const char*, size>& words) {
  return choice_in(word, unset, static_cast<Enum>(size - 1),
                   [&](Enum each) { return words[static_cast<std::size_t>(each)]; });
}

// What a program's own schemas are held to when it is compiled.
bool fits_in(const FieldSchema& field, std::span<const FieldSchema> others) {
  const auto count = [&](auto key, auto value) {
    return static_cast<std::size_t>(std::ranges::count(others, value, key));
  };
  if (others.size() == detail::max_fields || count(&FieldSchema::name, field.name) != 0) return false;
  if (field.type == FieldType::tags && count(&FieldSchema::type, field.type) != 0) return false;
  switch (field.role) {
    case FieldRole::attribute: return true;
    case FieldRole::measurement: return detail::width_of(field.type) == 8;
    case FieldRole::step:
      return field.type == FieldType::integer && count(&FieldSchema::role, field.role) == 0;
    case FieldRole::label:
      return (field.type == FieldType::label || field.type == FieldType::series) &&
             count(&FieldSchema::role, field.role) < detail::max_label_fields;
  }
  return false;
}

FieldSchema declared_field(const JsonValue& field) {
  const FieldType type = choice_in(field.as_object()["type"], FieldType::real, core::type_names);
  const std::string_view unit = field["unit"].as_text();
  if (unit.size() > longest_name || core::printable(unit) != unit) field["unit"].refuse("a unit");
  return {checked_name(field["name"].as_text()),
          type,
          choice_in(field["role"], FieldRole::attribute, core::role_names),
          type == FieldType::duration ? "s" : unit,
          choice_in(field["preset"], Preset::automatic, Preset::latency,
                    [](Preset each) { return to_string(each); }),
          0,
          series_role_in(field["series_role"])};
}

// Names mean what they do in the built-in events. Nothing for a value that no field can hold.
std::optional<FieldSchema> guessed_field(const JsonValue& value, const JsonValue& line) {
  const std::string_view name = value.key;
  const auto field = [&](FieldType type, FieldRole role = FieldRole::attribute) {
    return FieldSchema{name, type, role, type == FieldType::duration ? "s" : ""};
  };
  const bool is_number = value.is_number() || value.text == "NaN" || value.text == "Infinity" ||
                         value.text == "-Infinity" || line["nonfinite"][name].kind != JsonValue::null;
  if (!is_plain_name(name) || (value.kind == JsonValue::null && !is_number)) return std::nullopt;
  if (name == "tags" && value.kind == JsonValue::object) return field(FieldType::tags);
  if (value.is_compound()) return std::nullopt;
  if (value.kind == JsonValue::flag) return field(FieldType::flag);
  if (name == "series") return field(FieldType::series, FieldRole::label);
  if (name == "model") return field(FieldType::label, FieldRole::label);
  if (name == "span" && value.kind == JsonValue::integer) return field(FieldType::integer);
  if (!is_number || name == "id" || name.ends_with("_id")) return field(FieldType::text);
  if (name == "step" && value.kind == JsonValue::integer) return field(FieldType::integer, FieldRole::step);
  return field(name == "duration" || name == "elapsed" ? FieldType::duration : FieldType::real,
               FieldRole::measurement);
}

}  // namespace

SeriesRole series_role_in(const JsonValue& word) {
  return choice_in(word, SeriesRole::automatic, detail::last_role,
                   [](SeriesRole each) { return to_string(each); });
}

void LineSchemas::declare(std::string_view event, const JsonValue& schema) {
  std::vector<FieldSchema> fields;
  for (const JsonValue& each : schema.as_object()["fields"].as_list()) {
    const FieldSchema field = declared_field(each);
    if (!fits_in(field, fields)) {
      throw BadLine{
          "the field " + core::quote(field.name) +
          " of its schema has a role that its type cannot have, is there twice, or is one too many"};
    }
    fields.push_back(field);
  }
  const std::string wording = core::shorten(schema["wording"].as_text(), detail::max_name_bytes);
  const Schema described{checked_name(event), nullptr, 0,
                         choice_in(schema["level"], LogLevel::info, core::level_names), wording};
  const core::EventId id = add(described, std::move(fields));
  known_[std::string{event}] = {id, false};
}

core::EventId LineSchemas::of(std::string_view event, const JsonValue& line) {
  auto known = known_.find(event);
  if (known == known_.end()) {
    const std::optional<core::EventId> builtin = catalogue_.find_builtin(event);
    const core::EventId id =
        builtin ? *builtin
                : extend({checked_name(event), nullptr, 0, LogLevel::info, ""}, line, std::nullopt);
    return known_.emplace(event, Known{id, !builtin}).first->second.id;
  }
  auto& [id, is_guessed] = known->second;
  return is_guessed ? id = extend(catalogue_.event(id), line, id) : id;
}

// `id` is that of the schema as it is, if it has one.
core::EventId LineSchemas::extend(const Schema& schema, const JsonValue& line,
                                  std::optional<core::EventId> id) {
  std::vector<FieldSchema> fields{schema.begin(), schema.end()};
  if (const FieldSchema series{"series", FieldType::series, FieldRole::label, ""};
      line["labels"].inner != 0 && fits_in(series, fields))
    fields.push_back(series);
  for (const JsonValue& value : line["fields"]) {
    if (std::ranges::count(fields, value.key, &FieldSchema::name) != 0) continue;
    if (const auto field = guessed_field(value, line); field && fits_in(*field, fields))
      fields.push_back(*field);
  }
  return id && fields.size() == schema.field_count ? *id : add(schema, std::move(fields));
}

core::EventId LineSchemas::add(Schema schema, std::vector<FieldSchema> fields) {
  detail::lay_out(fields.data(), fields.size());
  schema.fields = fields.data();
  schema.field_count = fields.size();
  schema.fingerprint = detail::fingerprint_of(schema);
  return add(schema);
}

core::EventId LineSchemas::add(const Schema& schema) {
  const core::EventId id = catalogue_.add_event(schema);
  if (id == detail::refused_event) throw BadLine{"there are more types of event than the limit of 4,096"};
  return id;
}

}  // namespace ringtap::importing
