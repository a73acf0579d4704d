// Packing an event's struct into a payload and back, at offsets that its schema fixes at compile time.
#pragma once

#include <utility>

#include <ringtap/detail/record.hpp>
#include <ringtap/schema.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

constexpr bool is_name(std::string_view name, bool dotted) noexcept {
  bool part_is_empty = true;
  for (const char c : name) {
    const bool word = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
    if (!word && !(dotted && c == '.' && !part_is_empty)) return false;
    part_is_empty = !word;
  }
  return !part_is_empty && (!dotted || name.find('.') != std::string_view::npos);
}

constexpr bool has_good_field_names(const Schema& schema) noexcept {
  for (std::size_t i = 0; i != schema.field_count; ++i) {
    if (!is_name(schema.fields[i].name, false)) return false;
    for (std::size_t j = 0; j != i; ++j) {
      if (schema.fields[i].name == schema.fields[j].name) return false;
    }
  }
  return true;
}

constexpr bool has_good_wording(const Schema& schema) noexcept {
  std::string_view rest = schema.wording;
  for (std::size_t open = 0; (open = rest.find('{')) != std::string_view::npos;) {
    rest.remove_prefix(open + 1);
    const std::string_view name = rest.substr(0, rest.find('}'));
    bool is_good = !is_name(name, false);
    for (const FieldSchema& field : schema) is_good = is_good || field.name == name;
    if (!is_good) return false;
  }
  return true;
}

template <class Key>
constexpr std::size_t count_fields(const Schema& schema, Key FieldSchema::*key, Key wanted) noexcept {
  std::size_t count = 0;
  for (const FieldSchema& field : schema) count += field.*key == wanted ? 1 : 0;
  return count;
}

// All that is known of an event type at compile time, and the id that it gets at run time. Hidden, so
// that a plugin has its own copy and can be unloaded.
template <class E>
struct RINGTAP_LOCAL EventType {
  static constexpr auto description = E::schema();
  static constexpr Schema schema = description.view();
  static constexpr std::size_t texts = count_fields(schema, &FieldSchema::type, FieldType::text);
  static constexpr bool fits_one_record = description.fixed_bytes <= record_payload_bytes && texts == 0;
  static inline std::atomic<EventId> id{unregistered_event};

  static_assert(is_name(schema.name, true), "an event's name is dotted words, as in \"data.batch_loaded\"");
  static_assert(has_good_field_names(schema), "field names are distinct, and of letters, digits and '_'");
  static_assert(has_good_wording(schema), "a {name} in the wording is no field of the event");
  static_assert(count_fields(schema, &FieldSchema::role, FieldRole::step) <= 1,
                "an event has one step at most");
  static_assert(count_fields(schema, &FieldSchema::role, FieldRole::label) <= max_label_fields,
                "an event has four labels at most");
  static_assert(count_fields(schema, &FieldSchema::type, FieldType::tags) <= 1,
                "an event has one ringtap::Tags at most");
};

template <class T>
RINGTAP_INLINE T load(const Record& record, std::size_t offset) noexcept {
  T value{};
  __builtin_memcpy(&value, reinterpret_cast<const char*>(&record) + record_header_bytes + offset,
                   sizeof value);
  return value;
}

// Codec<T>::bits() is a field's stored form, and read() its inverse.
template <>
struct Codec<Int> {
  static std::uint64_t bits(Int field) noexcept { return static_cast<std::uint64_t>(field.value()); }
  static Int read(const Record& record, std::size_t offset) noexcept {
    return load<std::int64_t>(record, offset);
  }
};

template <>
struct Codec<Real> {
  static std::uint64_t bits(Real field) noexcept { return bits_of(field.value()); }
  static Real read(const Record& record, std::size_t offset) noexcept { return load<double>(record, offset); }
};

template <>
struct Codec<Duration> {
  struct Nanoseconds {  // as much of std::chrono::nanoseconds as Duration asks for
    using rep = std::int64_t;
    struct period {  // NOLINT(readability-identifier-naming)
      static constexpr rep num = 1;
      static constexpr rep den = 1'000'000'000;
    };
    rep value;
    constexpr rep count() const noexcept { return value; }
  };
  static std::uint64_t bits(Duration field) noexcept { return static_cast<std::uint64_t>(field.value()); }
  static Duration read(const Record& record, std::size_t offset) noexcept {
    return load<Nanoseconds>(record, offset);
  }
};

template <>
struct Codec<Flag> {
  static std::uint64_t bits(Flag field) noexcept { return field.value() ? 1 : 0; }
  static Flag read(const Record& record, std::size_t offset) noexcept {
    return load<std::uint8_t>(record, offset) != 0;
  }
};

template <>
struct Codec<Text> {  // stored as its place in the payload, by pack_field() or by EncodedEvent
  static Text read(const Record& record, std::size_t offset) noexcept {
    const char* payload = reinterpret_cast<const char*>(&record) + record_header_bytes;
    return std::string_view{payload + load<std::uint16_t>(record, offset),
                            load<std::uint16_t>(record, offset + 2)};
  }
};

template <class Handle>
struct Codec {  // Label, Series and Tags
  static std::uint64_t bits(Handle field) noexcept { return field.id_; }
  static Handle from_id(NameId id) noexcept {
    Handle handle;
    handle.id_ = id;
    return handle;
  }
  static Handle read(const Record& record, std::size_t offset) noexcept {
    return from_id(load<NameId>(record, offset));
  }
};

// An event that may need continuation records, with its texts not yet copied.
struct LongContents {
  struct PendingText {
    const char* data;
    std::size_t size;
    std::size_t offset;
  };

  std::uint16_t present = 0;
  std::uint64_t slots[max_fields] = {};
  std::size_t fixed_bytes = 0;
  std::size_t text_count = 0;
  PendingText texts[max_fields];  // only the first text_count are initialised
};

// The fields of an event whose texts are known to fit, and so have their places.
template <std::size_t words>
struct FixedPart {
  std::uint16_t present;
  std::uint64_t slots[words];
};

// Takes an event of any length: encodes it, cuts its texts if need be, and copies it into the ring.
RINGTAP_API void write_long(EventId event, const LongContents& contents, std::uint64_t stamp,
                            std::uint8_t tick_slots) noexcept;

template <class T>
RINGTAP_INLINE std::size_t text_bytes([[maybe_unused]] const T& field) noexcept {
  if constexpr (std::is_same_v<T, Text>) {
    return field.value().size();
  } else {
    return 0;
  }
}

template <class E, auto... members>
RINGTAP_INLINE std::size_t text_bytes([[maybe_unused]] const E& event,
                                      const Description<members...>* /*for deduction*/) noexcept {
  return (text_bytes(event.*members) + ... + std::size_t{0});
}

// `end` is that of the payload so far.
template <class E, std::size_t index, class T, class Out>
RINGTAP_INLINE void pack_field(const T& field, Out& out, [[maybe_unused]] std::size_t& end) noexcept {
  constexpr std::size_t offset = EventType<E>::schema.fields[index].offset;
  out.present = static_cast<std::uint16_t>(out.present | (field.has_value() ? 1U << index : 0U));
  if constexpr (!std::is_same_v<T, Text>) {
    out.slots[offset / 8] |= Codec<T>::bits(field) << offset % 8 * 8;
  } else if constexpr (std::is_same_v<Out, LongContents>) {
    out.texts[out.text_count++] = {field.value().data(), field.value().size(), offset};
  } else {
    out.slots[offset / 8] |= (end | field.value().size() << 16U) << offset % 8 * 8;
    end += field.value().size();
  }
}

template <class E, class Out, auto... members, std::size_t... index>
RINGTAP_INLINE void pack_fields([[maybe_unused]] const E& event, [[maybe_unused]] Out& out,
                                const Description<members...>* /*for deduction*/,
                                std::index_sequence<index...> /*for deduction*/) noexcept {
  [[maybe_unused]] std::size_t end = EventType<E>::description.fixed_bytes;
  (pack_field<E, index>(event.*members, out, end), ...);
}

// `out` is a zeroed Contents, FixedPart or LongContents. It gets all but the bytes of the texts.
template <class E, class Out>
RINGTAP_INLINE void pack(const E& event, Out& out) noexcept {
  using Type = EventType<E>;
  if constexpr (std::is_same_v<Out, LongContents>) out.fixed_bytes = Type::description.fixed_bytes;
  pack_fields(event, out, &Type::description, std::make_index_sequence<Type::schema.field_count>{});
}

template <class T>
RINGTAP_INLINE void unpack_field(const Record& record, std::size_t index, std::size_t offset,
                                 T& field) noexcept {
  field = (record.present >> index & 1U) != 0 ? Codec<T>::read(record, offset) : T{};
}

template <class E, auto... members, std::size_t... index>
RINGTAP_INLINE void unpack_fields([[maybe_unused]] const Record& record, [[maybe_unused]] E& event,
                                  const Description<members...>* /*for deduction*/,
                                  std::index_sequence<index...> /*for deduction*/) noexcept {
  (unpack_field(record, index, EventType<E>::schema.fields[index].offset, event.*members), ...);
}

// `record` is followed in memory by its continuations, and the event's texts point into them. It fills
// `event` in place, because copying a struct of flags just written stalls on each one.
template <class E>
RINGTAP_INLINE void unpack(const Record& record, E& event) noexcept {
  using Type = EventType<E>;
  unpack_fields(record, event, &Type::description, std::make_index_sequence<Type::schema.field_count>{});
}

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
