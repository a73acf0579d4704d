// Declaring events. An event is a struct of fields with a static schema(); the built-in ones are
// declared in just this way:
//
//   struct BatchLoaded {
//     ringtap::Label dataset{};
//     ringtap::Duration wait{};
//
//     static constexpr auto schema() {
//       namespace field = ringtap::field;
//       return ringtap::describe("data.batch_loaded",
//                                field::label<&BatchLoaded::dataset>("dataset"),
//                                field::measurement<&BatchLoaded::wait>("wait"));
//     }
//   };
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <ringtap/fields.hpp>
#include <ringtap/names.hpp>
#include <ringtap/tags.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

// Recordings store these four enumerations by number, so new values go at the end.

enum class FieldType : std::uint8_t { integer, real, duration, flag, text, label, series, tags };

enum class FieldRole : std::uint8_t {
  attribute,    ///< only handlers see it
  measurement,  ///< becomes the series `event.field`
  label,        ///< splits the event's series; a Series field also names them
  step,         ///< the step that the measurements belong to
};

/// How a series is watched for anomalies: as one of a family of roles, by the classic rule, or not at all.
/// `automatic` goes by its role.
enum class Preset : std::uint8_t { automatic, none, general, loss, zscore, latency };

enum class LogLevel : std::uint8_t { debug, info, warning, error };

struct FieldSchema {
  std::string_view name;
  FieldType type = FieldType::integer;
  FieldRole role = FieldRole::attribute;
  std::string_view unit;
  Preset preset = Preset::automatic;
  std::uint16_t offset = 0;                        ///< ringtap's own: no part of the interface
  SeriesRole series_role = SeriesRole::automatic;  ///< of a measurement
};

/// An event's description. Iterating it gives the fields, in their declared order.
struct Schema {
  std::string_view name;
  const FieldSchema* fields = nullptr;
  std::size_t field_count = 0;
  LogLevel level = LogLevel::info;
  std::string_view wording;
  std::uint64_t fingerprint = 0;  ///< ringtap's own: equal for the same name, field names and types

  constexpr const FieldSchema* begin() const noexcept { return fields; }
  constexpr const FieldSchema* end() const noexcept { return fields + field_count; }
  /// The first part of its name: "training" for "training.step".
  constexpr std::string_view category() const noexcept { return name.substr(0, name.find('.')); }
};

namespace detail {

inline constexpr std::size_t max_fields = 16;  // one for each bit of Record::present
inline constexpr std::size_t max_label_fields = 4;

template <class Event, class T>
T member_type(T Event::*);
template <auto member>
using MemberType = decltype(member_type(member));

template <class T>
constexpr FieldType type_of() noexcept {
  if constexpr (std::is_same_v<T, Int>)
    return FieldType::integer;
  else if constexpr (std::is_same_v<T, Real>)
    return FieldType::real;
  else if constexpr (std::is_same_v<T, Duration>)
    return FieldType::duration;
  else if constexpr (std::is_same_v<T, Flag>)
    return FieldType::flag;
  else if constexpr (std::is_same_v<T, Text>)
    return FieldType::text;
  else if constexpr (std::is_same_v<T, Label>)
    return FieldType::label;
  else if constexpr (std::is_same_v<T, Tags>)
    return FieldType::tags;
  else {
    static_assert(std::is_same_v<T, Series>,
                  "a field is a ringtap::Int, Real, Duration, Flag, Text, Label or Tags");
    return FieldType::series;
  }
}

// Whether the field is an id, which only its catalogue can give a meaning.
constexpr bool is_interned(FieldType type) noexcept {
  return type == FieldType::label || type == FieldType::series || type == FieldType::tags;
}

// Bytes in the payload. A text's four are its 16-bit offset and length.
constexpr std::size_t width_of(FieldType type) noexcept {
  if (type == FieldType::flag) return 1;
  return type == FieldType::text || is_interned(type) ? 4 : 8;
}

template <auto member>
struct Field {
  FieldSchema schema;
};

template <auto member>
constexpr Field<member> make_field(std::string_view name, FieldRole role, std::string_view unit = {},
                                   Preset preset = Preset::automatic) noexcept {
  constexpr FieldType type = type_of<MemberType<member>>();
  return {{name, type, role, type == FieldType::duration ? std::string_view{"s"} : unit, preset, 0}};
}

// FNV-1a, with a terminator so that ("ab", "c") and ("a", "bc") differ.
constexpr std::uint64_t mix(std::uint64_t hash, std::string_view text, std::uint64_t terminator) noexcept {
  constexpr std::uint64_t prime = 0x100000001b3;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * prime;
  return (hash ^ terminator) * prime;
}

constexpr std::uint64_t fingerprint_of(const Schema& schema) noexcept {
  std::uint64_t hash = mix(0xcbf29ce484222325, schema.name, 0);
  for (const FieldSchema& field : schema)
    hash = mix(hash, field.name, static_cast<std::uint64_t>(field.type));
  return hash;
}

// Sets the offsets, and returns the bytes that the fields take. Widest first: every field is aligned, and
// none straddles two slots. Recordings depend on this rule.
constexpr std::size_t lay_out(FieldSchema* fields, std::size_t count) noexcept {
  std::size_t bytes = 0;
  for (const std::size_t width : {8U, 4U, 1U}) {
    for (std::size_t i = 0; i != count; ++i) {
      if (width_of(fields[i].type) != width) continue;
      fields[i].offset = static_cast<std::uint16_t>(bytes);
      bytes += width;
    }
  }
  return bytes;
}

// What describe() returns: the members as a type, for the packer, and all else as constants.
template <auto... members>
struct Description {
  static constexpr std::size_t field_count = sizeof...(members);

  std::string_view name;
  FieldSchema fields[field_count + 1];
  std::size_t fixed_bytes = 0;
  LogLevel level = LogLevel::info;
  std::string_view wording{};

  /// Sets the event's log level, and its line in the log: `{field}` stands for a field, and a part in
  /// `[...]` is left out unless its fields are set. With no wording the logger prints every field.
  constexpr Description logged(LogLevel at, std::string_view as = {}) const noexcept {
    Description copy = *this;
    copy.level = at;
    copy.wording = as;
    return copy;
  }

  constexpr Schema view() const noexcept {
    Schema schema{name, fields, field_count, level, wording, 0};
    schema.fingerprint = fingerprint_of(schema);
    return schema;
  }
};

}  // namespace detail

namespace field {

/// A number to keep statistics on and to watch. A Duration's series is in seconds.
template <auto member>
constexpr auto measurement(std::string_view name, std::string_view unit = {},
                           Preset preset = Preset::automatic) noexcept {
  static_assert(detail::width_of(detail::type_of<detail::MemberType<member>>()) == 8,
                "a measurement is an Int, a Real or a Duration");
  return detail::make_field<member>(name, FieldRole::measurement, unit, preset);
}

/// The same, for one whose name does not say what it is.
template <auto member>
constexpr auto measurement(std::string_view name, std::string_view unit, SeriesRole role) noexcept {
  auto field = measurement<member>(name, unit);
  field.schema.series_role = role;
  return field;
}

/// Each value of a label gets its own series for every measurement.
template <auto member>
constexpr auto label(std::string_view name) noexcept {
  using T = detail::MemberType<member>;
  static_assert(std::is_same_v<T, Label> || std::is_same_v<T, Series>, "a label is a ringtap::Label");
  return detail::make_field<member>(name, FieldRole::label);
}

/// The step that the event's measurements belong to.
template <auto member>
constexpr auto step(std::string_view name = "step") noexcept {
  static_assert(std::is_same_v<detail::MemberType<member>, Int>, "a step is a ringtap::Int");
  return detail::make_field<member>(name, FieldRole::step);
}

/// Anything else: it reaches handlers and the log, and is not analysed.
template <auto member>
constexpr auto attribute(std::string_view name, std::string_view unit = {}) noexcept {
  return detail::make_field<member>(name, FieldRole::attribute, unit);
}

}  // namespace field

/// Builds what an event's schema() returns. `name` is dotted, and its first part is the category, as in
/// "data.batch_loaded". There are at most 16 fields with distinct names, four labels, one step and one
/// Tags: anything else fails to compile.
template <auto... members>
constexpr auto describe(std::string_view name, detail::Field<members>... fields) noexcept {
  static_assert(sizeof...(members) <= detail::max_fields, "an event has at most 16 fields");
  detail::Description<members...> description{name, {fields.schema...}};
  description.fixed_bytes = detail::lay_out(description.fields, sizeof...(members));
  return description;
}

}  // namespace RINGTAP_ABI
}  // namespace ringtap
