// Writing entries.
#include "recording/format.hpp"

#include <limits>

#include "core/text.hpp"
#include "recording/block.hpp"

namespace ringtap::recording {
namespace {

class Entry {
 public:
  template <class Stored, class Value>
  Entry& number(Value value) {
    body_.append(bytes_of(static_cast<Stored>(value)));
    return *this;
  }

  Entry& text(std::string_view whole) {
    const std::string_view kept = core::utf8_prefix(whole, std::numeric_limits<std::uint16_t>::max());
    number<std::uint16_t>(kept.size()).body_.append(kept);
    return *this;
  }

  void append_as(EntryKind kind, std::string& out) const {
    out.append(bytes_of(kind)).append(bytes_of(static_cast<std::uint32_t>(body_.size()))).append(body_);
  }

 private:
  std::string body_;
};

void add_schema(const Schema& schema, Entry& entry) {
  entry.text(schema.name).number<std::uint8_t>(schema.level).text(schema.wording);
  entry.number<std::uint8_t>(schema.field_count);
  for (const FieldSchema& field : schema) {
    entry.text(field.name).number<std::uint8_t>(field.type).number<std::uint8_t>(field.role);
    entry.text(field.unit).number<std::uint8_t>(field.preset);
  }
  for (const FieldSchema& field : schema) entry.number<std::uint8_t>(field.series_role);
}

void add_pairs(const Labels& pairs, Entry& entry) {
  entry.number<std::uint8_t>(pairs.size());
  for (const auto& [key, value] : pairs) entry.text(key).text(value);
}

void add_series(const core::NamedSeries& series, Entry& entry) {
  add_pairs(series.labels, entry.text(series.name));
  entry.number<std::uint8_t>(series.role);
}

void add_thread(ThreadInfo thread, Entry& entry) { entry.number<std::uint32_t>(thread.id).text(thread.name); }

}  // namespace

void add_property(std::string_view key, std::string_view value, std::string& out) {
  Entry{}.text(key).text(value).append_as(EntryKind::property, out);
}

void add_definition(EntryKind kind, std::uint32_t id, const core::Catalogue& catalogue, std::string& out) {
  Entry entry;
  entry.number<std::uint32_t>(id);
  switch (kind) {
    case EntryKind::schema: add_schema(catalogue.event(static_cast<core::EventId>(id)), entry); break;
    case EntryKind::label: entry.text(catalogue.label(id)); break;
    case EntryKind::series: add_series(catalogue.series(id), entry); break;
    case EntryKind::experiment: entry.text(catalogue.experiment(static_cast<core::ExperimentId>(id))); break;
    case EntryKind::tags: add_pairs(catalogue.tags(id), entry); break;
    case EntryKind::thread:
      add_thread(catalogue.threads()[static_cast<core::Origin>(id)].info(), entry);
      break;
    case EntryKind::property: return;
  }
  entry.append_as(kind, out);
}

}  // namespace ringtap::recording
