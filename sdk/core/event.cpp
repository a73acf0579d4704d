// Reading an event's fields through its schema.
#include <ringtap/event.hpp>

#include <algorithm>
#include <cstring>

#include "core/catalogue.hpp"
#include "core/text.hpp"

namespace ringtap::inline RINGTAP_ABI {

using detail::load;
using detail::NameId;
using detail::Record;

std::string_view Event::experiment() const noexcept { return catalogue_->experiment(record_->experiment); }

// The drain gives live events their thread. For an event from a file, call EncodedEvent::set_thread(), and
// keep all of its records(): there may be one more. core/origin.hpp says how a record carries it.
ThreadInfo Event::thread() const noexcept { return core::thread_of(*record_, catalogue_->threads()); }

const Properties& Event::process() const noexcept {
  alignas(Properties) static std::byte storage[sizeof(Properties)];
  static const Properties& none = *new (storage) Properties;  // never destroyed: a sink may still run at exit
  return process_ != nullptr ? process_->properties : none;
}

const Record& Event::with_own_names() const noexcept {
  std::ranges::copy(detail::EventAccess::records(*this), process_->scratch.data());
  Record& copy = process_->scratch.front();
  for (const FieldSchema& field : schema()) {
    if (!detail::is_interned(field.type)) continue;
    const auto stored = load<NameId>(copy, field.offset);
    NameId own = stored;
    try {
      if (stored > core::other_id && field.type == FieldType::label)
        own = detail::intern_label(catalogue_->label(stored));
      if (stored > core::other_id && field.type == FieldType::series) {
        const core::SeriesKey& key = catalogue_->series(stored);
        own = static_cast<NameId>(detail::Codec<Series>::bits(Series{key.name, key.labels}));
      }
      if (stored > core::other_id && field.type == FieldType::tags)
        own = static_cast<NameId>(detail::Codec<Tags>::bits(Tags{catalogue_->tags(stored)}));
    } catch (const std::exception&) {  // out of memory
      own = core::other_id;
    }
    std::memcpy(reinterpret_cast<char*>(&copy) + detail::record_header_bytes + field.offset, &own,
                sizeof own);
  }
  return copy;
}

Labels Event::labels() const {
  Labels labels;
  for (const FieldSchema& field : schema()) {
    if (field.role != FieldRole::label) continue;
    const auto id = load<NameId>(*record_, field.offset);
    if (field.type == FieldType::series) {
      labels.merge(Labels{catalogue_->series(id).labels});
    } else if (id != 0) {
      labels.emplace(field.name, catalogue_->label(id));
    }
  }
  if (!experiment().empty()) labels.emplace("experiment", experiment());
  return labels;
}

const Labels& Event::tags() const noexcept {
  const FieldSchema* field = std::ranges::find(schema(), FieldType::tags, &FieldSchema::type);
  return catalogue_->tags(field != schema().end() ? load<NameId>(*record_, field->offset) : 0);
}

FieldValue Event::field(std::size_t index) const noexcept {
  if (index >= schema_->field_count || (record_->present >> index & 1U) == 0) return {};
  const Record& record = *record_;
  const std::size_t offset = schema_->fields[index].offset;
  switch (schema_->fields[index].type) {
    case FieldType::integer: return load<std::int64_t>(record, offset);
    case FieldType::real: return load<double>(record, offset);
    case FieldType::duration: return std::chrono::nanoseconds{load<std::int64_t>(record, offset)};
    case FieldType::flag: return detail::Codec<Flag>::read(record, offset).value();
    case FieldType::text: return detail::Codec<Text>::read(record, offset).value();
    case FieldType::label: return catalogue_->label(load<NameId>(record, offset));
    case FieldType::series: return std::string_view{catalogue_->series(load<NameId>(record, offset)).name};
    case FieldType::tags: return std::string_view{catalogue_->tag_set(load<NameId>(record, offset)).text};
  }
  return {};
}

FieldValue Event::field(std::string_view field_name) const noexcept {
  std::size_t index = 0;
  while (index != schema_->field_count && schema_->fields[index].name != field_name) ++index;
  return field(index);
}

std::string_view to_string(Status status) noexcept {
  return core::name_of(status,
                       {"ok", "already_exists", "not_found", "timed_out", "in_handler", "write_failed"});
}

}  // namespace ringtap::inline RINGTAP_ABI
