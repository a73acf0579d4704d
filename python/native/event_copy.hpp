// An Event that outlasts the library's view of it, so that it can wait for the GIL.
#pragma once

#include "config/properties.hpp"
#include "core/catalogue.hpp"
#include "core/format.hpp"
#include "interpreter.hpp"

namespace ringtap::python {

using detail::EventAccess;

inline FieldValue property(const Properties& process, const char* key) {
  const auto found = process.find(key);
  return found != process.end() ? FieldValue{std::string_view{found->second}} : FieldValue{};
}

inline nb::object to_python(const FieldValue& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return to_str(*text);
  if (const auto* time = std::get_if<std::chrono::nanoseconds>(&value))
    return nb::cast(core::seconds_of(*time));
  return nb::cast(value);
}

inline nb::dict to_python(const Labels& labels) {
  nb::dict pairs;
  for (const auto& [key, value] : labels) pairs[to_str(key)] = to_str(value);
  return pairs;
}

// The catalogue and the process stay those of the event's Monitor or reader.
struct EventCopy {
  explicit EventCopy(const Event& event)
      : records(EventAccess::records(event).begin(), EventAccess::records(event).end()),
        catalogue{&EventAccess::catalogue(event)},
        process{&event.process()},
        thread_id{event.thread().id},
        thread_name{event.thread().name} {}

  // The arguments of ringtap.Event.
  nb::tuple arguments() const {
    const Event event = EventAccess::view(records.front(), *catalogue);
    nb::dict fields;
    const nb::dict tags = to_python(event.tags());
    for (std::size_t index = 0; const FieldSchema& field : event.schema()) {
      if (const nb::object value = to_python(event.field(index++)); !value.is_none())
        fields[to_str(field.name)] = field.type == FieldType::tags ? tags : value;
    }
    return nb::make_tuple(to_str(event.name()), core::seconds_of(event.time()), fields,
                          to_python(EventAccess::series_labels(event)), to_str(event.experiment()),
                          to_python(property(*process, config::key::rank)),
                          to_python(property(*process, config::key::stream)), tags,
                          nb::make_tuple(thread_id, to_str(thread_name)));
  }

  std::vector<detail::Record> records;
  const detail::Catalogue* catalogue;
  const Properties* process;
  std::uint32_t thread_id;
  std::string thread_name;  // the view lasts only as long as the Event
};

}  // namespace ringtap::python
