// The list of known events.
#include "render/printers.hpp"

#include <algorithm>
#include <iomanip>

#include "core/schema_words.hpp"
#include "render/json.hpp"

namespace ringtap::render {
namespace {

template <class Names, class Enumeration>
const char* name_of(const Names& names, Enumeration value) {
  return names.at(static_cast<std::size_t>(value));
}

void write_text(const Schema& schema, std::ostream& out) {
  constexpr int name_width = 21;
  constexpr int type_width = 10;
  out << schema.name << " (" << name_of(core::level_names, schema.level) << ")\n" << std::left;
  for (const FieldSchema& field : schema) {
    out << "  " << std::setw(name_width) << field.name << std::setw(type_width)
        << name_of(core::type_names, field.type) << name_of(core::role_names, field.role)
        << (field.unit.empty() ? "" : ", in ") << field.unit << '\n';
  }
}

Json json_of(const Schema& schema) {
  Json fields = Json::array();
  for (const FieldSchema& field : schema) {
    fields.push_back({{"name", field.name},
                      {"type", name_of(core::type_names, field.type)},
                      {"role", name_of(core::role_names, field.role)},
                      {"unit", field.unit}});
  }
  return {{"name", schema.name}, {"level", name_of(core::level_names, schema.level)}, {"fields", fields}};
}

}  // namespace

void list_events(bool as_json, std::ostream& out) {
  std::vector<Schema> schemas = known_events();
  std::ranges::stable_sort(schemas, {}, &Schema::category);
  Json events = Json::array();
  for (const Schema& schema : schemas) as_json ? events.push_back(json_of(schema)) : write_text(schema, out);
  if (as_json) out << Json{{"events", events}}.dump(1) << '\n';
}

}  // namespace ringtap::render
