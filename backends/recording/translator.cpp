#include "recording/translator.hpp"

#include <algorithm>
#include <cstring>

#include "core/encode.hpp"

namespace ringtap::recording {
namespace {

using detail::load;

// The catalogue throws the same for a bad series, or bad tags.
void require_entry(bool holds) {
  if (!holds) throw std::invalid_argument{"malformed entry"};
}

char* payload_of(Record& record) noexcept {
  return reinterpret_cast<char*>(&record) + detail::record_header_bytes;
}

// What field::measurement() and its like assert when a program is compiled.
bool suits_its_role(const FieldSchema& field) noexcept {
  switch (field.role) {
    case FieldRole::attribute: return true;
    case FieldRole::measurement: return detail::width_of(field.type) == 8;
    case FieldRole::label: return field.type == FieldType::label || field.type == FieldType::series;
    case FieldRole::step: return field.type == FieldType::integer;
  }
  return false;
}

bool is_sound(const Schema& schema) noexcept {
  return detail::is_name(schema.name, true) && detail::has_good_field_names(schema) &&
         std::ranges::all_of(schema, suits_its_role) &&
         detail::count_fields(schema, &FieldSchema::role, FieldRole::step) <= 1 &&
         detail::count_fields(schema, &FieldSchema::type, FieldType::tags) <= 1 &&
         detail::count_fields(schema, &FieldSchema::role, FieldRole::label) <= detail::max_label_fields;
}

// Fields are only ever appended to an event.
bool begins_with(const Schema& schema, const Schema& older) noexcept {
  const auto same = [](const FieldSchema& a, const FieldSchema& b) {
    return a.name == b.name && a.type == b.type;
  };
  return schema.field_count >= older.field_count &&
         std::equal(older.begin(), older.end(), schema.begin(), same);
}

}  // namespace

class Translator::Cursor {
 public:
  explicit Cursor(std::string_view bytes) noexcept : rest_{bytes} {}

  bool is_at_end() const noexcept { return rest_.empty(); }

  // An entry may end before its roles.
  SeriesRole role() { return is_at_end() ? SeriesRole::automatic : choice(detail::last_role); }

  std::string_view bytes(std::size_t count) {
    require_entry(count <= rest_.size());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  template <class Number>
  Number number() {
    Number value{};
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view text() { return bytes(number<std::uint16_t>()); }

  std::vector<detail::LabelText> pairs() {
    std::vector<detail::LabelText> all(number<std::uint8_t>());
    for (detail::LabelText& pair : all) pair = {text(), text()};
    return all;
  }

  // Of a name. Ids 0 and 1 are in addition to a catalogue's cap.
  std::uint32_t id(std::size_t cap) {
    const auto value = number<std::uint32_t>();
    require_entry(value < cap + 2);
    return value;
  }

  // A value that a later release has added becomes the enumeration's first.
  template <class Enumeration>
  Enumeration choice(Enumeration last) {
    const auto value = number<Enumeration>();
    return value <= last ? value : Enumeration{};
  }

 private:
  std::string_view rest_;
};

void Translator::IdMap::define(std::uint32_t stored, std::uint32_t ours) {
  if (stored >= ours_.size()) ours_.resize(stored + std::size_t{1});
  ours_[stored] = ours;
}

std::optional<std::uint32_t> Translator::IdMap::find(std::uint32_t stored) const noexcept {
  if (stored == 0) return 0;
  return stored < ours_.size() && ours_[stored] != 0 ? std::optional{ours_[stored]} : std::nullopt;
}

Translator::Translator(core::Catalogue& catalogue) : catalogue_{&catalogue} {
  catalogue.set_limits({core::most_names, core::most_experiments, core::most_tags});
}

bool Translator::read_entries(std::string_view entries, Properties& properties) {
  bool all_are_sound = true;
  for (Cursor cursor{entries}; !cursor.is_at_end();) {
    bool is_framed = false;
    try {
      const auto kind = cursor.number<EntryKind>();
      const Cursor body{cursor.bytes(cursor.number<std::uint32_t>())};
      is_framed = true;
      read_entry(kind, body, properties);
    } catch (const std::invalid_argument&) {
      if (!is_framed) return false;
      all_are_sound = false;
    }
  }
  return all_are_sound;
}

void Translator::read_entry(EntryKind kind, Cursor body, Properties& properties) {
  switch (kind) {
    case EntryKind::property: {
      constexpr std::size_t most_properties = 10'000;
      require_entry(properties.size() < most_properties);
      const std::string key{body.text()};
      properties.insert_or_assign(key, body.text());
      break;
    }
    case EntryKind::schema: return read_schema(body);
    case EntryKind::series: return read_series(body);
    case EntryKind::label: {
      const std::uint32_t id = body.id(core::most_names);
      return labels_.define(id, catalogue_->add_label(body.text()));
    }
    case EntryKind::experiment: {
      const std::uint32_t id = body.id(core::most_experiments);
      return experiments_.define(id, catalogue_->add_experiment(body.text()));
    }
    case EntryKind::tags: {
      const std::uint32_t id = body.id(core::most_tags.sets);
      return tags_.define(id, catalogue_->add_tags(body.pairs()));
    }
    case EntryKind::thread: {
      const auto number = body.number<std::uint32_t>();
      require_entry(core::is_numbered(number));
      const ThreadInfo thread{body.number<std::uint32_t>(), body.text()};
      return define_thread(static_cast<core::Origin>(number), core::StoredThread::of(thread));
    }
  }
}

void Translator::define_thread(core::Origin number, const core::StoredThread& thread) {
  if (number >= threads_.size()) threads_.resize(number + std::size_t{1});
  threads_[number] = {catalogue_->threads().add(thread), thread};
}

void Translator::read_series(Cursor& body) {
  const std::uint32_t id = body.id(core::most_names);
  const std::string_view name = body.text();
  const std::vector<detail::LabelText> labels = body.pairs();
  series_.define(id, catalogue_->add_series(name, labels, body.role()));
}

void Translator::read_schema(Cursor& body) {
  const auto id = body.number<std::uint32_t>();
  Schema schema;
  schema.name = body.text();
  schema.level = body.choice(LogLevel::error);
  schema.wording = body.text();
  std::vector<FieldSchema> fields(body.number<std::uint8_t>());
  for (FieldSchema& field : fields) {
    field = {body.text(), body.number<FieldType>(), body.choice(FieldRole::step), body.text(),
             body.choice(Preset::latency)};
    require_entry(field.type <= FieldType::tags);
  }
  for (FieldSchema& field : fields) field.series_role = body.role();
  schema.fields = fields.data();
  schema.field_count = fields.size();
  require_entry(id > detail::tick_event && id < detail::max_event_types &&
                fields.size() <= detail::max_fields && is_sound(schema));
  const std::size_t fixed_bytes = detail::lay_out(fields.data(), fields.size());
  schema.fingerprint = detail::fingerprint_of(schema);

  const auto builtin = catalogue_->find_builtin(schema.name);
  const core::EventId ours =
      builtin && begins_with(catalogue_->event(*builtin), schema) ? *builtin : catalogue_->add_event(schema);
  require_entry(ours != detail::refused_event && begins_with(catalogue_->event(ours), schema));

  for (FieldSchema& field : fields) field.name = field.unit = {};
  const bool has_gained_fields = catalogue_->event(ours).field_count != fields.size();
  if (id >= schemas_.size()) schemas_.resize(id + std::size_t{1});
  schemas_[id] = {ours, std::move(fields), fixed_bytes, has_gained_fields};
}

bool Translator::translate(std::span<const Record> event, std::vector<Record>& out) const {
  const Record& stored = event.front();
  const std::size_t trailers = core::origin_of(stored) == core::origin_in_trailer ? 1 : 0;
  const std::span<const Record> body = event.first(event.size() - trailers);
  if (stored.time >= number_limit || body.empty() || body.size() > 1 + detail::max_payload_continuations)
    return false;
  if (stored.event == detail::tick_event) {
    if (event.size() != 1 || std::ranges::max(stored.slots) >= number_limit) return false;
    out.push_back(stored);
    return true;
  }
  if (stored.event >= schemas_.size() || schemas_[stored.event].id == detail::unregistered_event)
    return false;

  const StoredSchema& schema = schemas_[stored.event];
  const std::size_t first = out.size();
  for (const Record& record : body) out.push_back(record);
  out[first].continuations = static_cast<std::uint8_t>(body.size() - 1);
  if (!translate_fields(schema, out[first])) {
    out.resize(first);
    return false;
  }
  if (schema.has_gained_fields) repack(schema, first, out);
  translate_origin(event, first, out);
  return true;
}

// The event is the last in `out`, from `first` on, and has no trailer yet. A thread that is not defined is no
// reason to lose it.
void Translator::translate_origin(std::span<const Record> event, std::size_t first,
                                  std::vector<Record>& out) const {
  const auto give = [&](core::Origin origin, const core::StoredThread& thread) {
    if (origin == core::origin_in_trailer) out.emplace_back();
    core::set_thread(out[first], origin, thread);
  };
  const core::Origin stored = core::origin_of(event.front());
  if (stored == core::origin_in_trailer) {
    give(stored, core::StoredThread::in_trailer(event.back()));
  } else if (core::is_numbered(stored) && stored < threads_.size()) {
    give(threads_[stored].origin, threads_[stored].stored);
  } else {
    core::set_origin(out[first], is_own(event.front()) ? core::own_origin : core::unknown_origin);
  }
}

const Translator::IdMap& Translator::ids_of(FieldType type) const noexcept {
  if (type == FieldType::tags) return tags_;
  return type == FieldType::label ? labels_ : series_;
}

bool Translator::translate_fields(const StoredSchema& schema, Record& first) const noexcept {
  const std::size_t payload_bytes = detail::record_payload_bytes + first.continuations * sizeof(Record);
  const auto experiment = experiments_.find(first.experiment);
  if (!experiment || schema.fixed_bytes > payload_bytes || first.present >> schema.fields.size() != 0)
    return false;
  first.event = schema.id;
  first.experiment = static_cast<core::ExperimentId>(*experiment);

  for (const FieldSchema& field : schema.fields) {
    if (field.type == FieldType::text) {
      if (load<std::uint16_t>(first, field.offset) +
              std::size_t{load<std::uint16_t>(first, field.offset + 2U)} >
          payload_bytes)
        return false;
    } else if (detail::is_interned(field.type)) {
      const auto id = ids_of(field.type).find(load<core::NameId>(first, field.offset));
      if (!id) return false;
      std::memcpy(payload_of(first) + field.offset, &*id, sizeof *id);
    }
  }
  return true;
}

// The event is the last in `out`, from `first` on.
void Translator::repack(const StoredSchema& stored, std::size_t first, std::vector<Record>& out) const {
  Record& old = out[first];
  detail::LongContents contents;
  contents.present = old.present;
  auto old_field = stored.fields.begin();
  for (const FieldSchema& field : catalogue_->event(stored.id)) {
    const std::size_t width = detail::width_of(field.type);
    contents.fixed_bytes += width;
    if (old_field == stored.fields.end()) continue;
    const std::size_t old_offset = old_field++->offset;
    if (field.type == FieldType::text) {
      const std::string_view text = detail::Codec<Text>::read(old, old_offset).value();
      contents.texts[contents.text_count++] = {text.data(), text.size(), field.offset};
    } else {
      std::memcpy(reinterpret_cast<char*>(contents.slots) + field.offset, payload_of(old) + old_offset,
                  width);
    }
  }
  core::EncodedEvent encoded{stored.id, contents};
  encoded.front().time = old.time;
  encoded.front().experiment = old.experiment;
  out.resize(first);
  out.insert(out.end(), encoded.records().begin(), encoded.records().end());
}

}  // namespace ringtap::recording
