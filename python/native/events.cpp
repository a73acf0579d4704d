// A function for each event, made from its schema; and declaring events at run time.

#include <algorithm>

#include <ringtap/anomaly.hpp>

#include "core/schema_words.hpp"
#include "sending.hpp"

namespace ringtap::python {
namespace {

// Only the first field may come without its name.
PyObject* emit(PyObject* self, PyObject* const* arguments, Py_ssize_t positional, PyObject* keywords) {
  return guarded([&] {
    EventKind& kind = *nb::inst_ptr<EventKind>(self);
    const auto reject = [&](const char* cause) {
      throw nb::type_error((std::string{kind.schema.name} + cause).c_str());
    };
    if (positional > (kind.keywords.empty() ? 0 : 1)) reject(" takes its fields by name, but for the first");
    EventBuilder builder{kind, admit(kind)};
    if (positional != 0) builder.set(0, arguments[0]);
    for (Py_ssize_t i = 0, count = keywords != nullptr ? NB_TUPLE_GET_SIZE(keywords) : 0; i != count; ++i) {
      const std::size_t index = kind.index_of(NB_TUPLE_GET_ITEM(keywords, i));
      if (index == 0 && positional != 0) reject(" got its first field twice");
      builder.set(index, arguments[positional + i]);
    }
    send(builder);
  });
}

using FieldText = std::tuple<std::string, std::string, std::string, std::string, std::string, std::string>;

constexpr std::array preset_names{"automatic", "none", "general", "loss", "zscore", "latency"};

// What describe() and EventType check at compile time.
void check(const Schema& schema) {
  const auto require = [&](bool holds, const char* rule) {
    if (!holds) throw std::invalid_argument{std::string{schema.name} + ": " + rule};
  };
  const auto count = [&](FieldRole role) { return detail::count_fields(schema, &FieldSchema::role, role); };
  require(detail::is_name(schema.name, true), "an event's name is dotted words, as in \"data.batch_loaded\"");
  require(schema.field_count <= detail::max_fields, "an event has at most 16 fields");
  require(detail::has_good_field_names(schema), "field names are of ASCII letters, digits and '_'");
  require(detail::has_good_wording(schema), "a {name} in the wording is no field of the event");
  require(count(FieldRole::step) <= 1, "an event has one step at most");
  require(count(FieldRole::label) <= detail::max_label_fields, "an event has four labels at most");
  require(detail::count_fields(schema, &FieldSchema::type, FieldType::tags) <= 1,
          "an event has one field of tags at most");
  for (const FieldSchema& field : schema) {
    require(field.type != FieldType::series, "the type series is ringtap's own");
    require(field.role != FieldRole::measurement || detail::width_of(field.type) == 8,
            "a measurement is an integer, a real or a duration");
    require(field.role != FieldRole::label || field.type == FieldType::label, "a label has the type label");
    require(field.role != FieldRole::step || field.type == FieldType::integer, "a step is an integer");
  }
}

EventKind& declare(const std::string& name, const std::vector<FieldText>& texts, const std::string& level,
                   const std::string& wording) {
  std::vector<FieldSchema> fields;
  fields.reserve(texts.size());
  for (const auto& [field, type_name, role, unit, preset, series_role] : texts) {
    const auto type = choice<FieldType>(core::type_names, type_name, "the type of " + field);
    fields.push_back({field, type, choice<FieldRole>(core::role_names, role, "the role of " + field),
                      type == FieldType::duration ? std::string_view{"s"} : unit,
                      choice<Preset>(preset_names, preset, "the preset of " + field), 0,
                      role_named(series_role, "the series_role of " + field)});
  }
  Schema schema{name, fields.data(), fields.size(), choice<LogLevel>(core::level_names, level, "level"),
                wording};
  check(schema);
  detail::lay_out(fields.data(), fields.size());
  schema.fingerprint = detail::fingerprint_of(schema);
  const auto conflicts = [&](const Schema& each) {
    return each.name == name && each.fingerprint != schema.fingerprint;
  };
  if (std::ranges::any_of(known_events(), conflicts))
    throw std::invalid_argument{name + " is already declared, with other fields"};
  detail::declare(schema);
  return EventKind::named(name);
}

// Each known event's kind, by name.
nb::dict known_kinds() {
  nb::dict kinds;
  for (const Schema& each : known_events())
    kinds[to_str(each.name)] = nb::cast(EventKind::named(each.name), nb::rv_policy::reference);
  return kinds;
}

// The arguments of ringtap.Field, by keyword.
nb::dict fields_of(const EventKind& kind) {
  nb::dict fields;
  for (const FieldSchema* field = kind.schema.begin(); const auto& [keyword, type] : kind.types) {
    fields[keyword] = nb::make_tuple(type, core::role_names.at(static_cast<std::size_t>(field->role)),
                                     field->unit, to_string(field->preset), to_string(field->series_role));
    ++field;
  }
  return fields;
}

}  // namespace

void bind_events(nb::module_& module) {
  nb::class_<EventKind>(module, "EventKind")
      .def_prop_ro("name", [](const EventKind& kind) { return kind.schema.name; })
      .def_ro("types", &EventKind::types)
      .def_prop_ro("fields", fields_of)
      .def_prop_ro("is_on", [](EventKind& kind) { return admit(kind) != 0; })
      .def("function", [](nb::handle_t<EventKind> self, std::string name, std::string doc) {
        return make_function(emit, std::move(name), std::move(doc), self);
      });
  module.def("kind_named", EventKind::named, nb::rv_policy::reference);
  module.def("declare", declare, nb::rv_policy::reference);
  module.def("known_kinds", known_kinds);
}

}  // namespace ringtap::python
