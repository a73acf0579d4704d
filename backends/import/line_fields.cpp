#include "import/line_fields.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "import/line_schemas.hpp"
#include "import/numbers.hpp"

namespace ringtap::importing {
namespace {

// JSON has no NaN and no infinity, so those come as words.
double real_in(const JsonValue& value) {
  if (value.is_number()) return value.number;
  const auto number = value.kind == JsonValue::string ? parse_number(value.text, '.') : std::nullopt;
  if (!number || std::isfinite(*number)) value.refuse("a number");
  return *number;
}

// Exact for as long as a double tells nanoseconds apart, which is 97 days.
std::int64_t nanoseconds_in(const JsonValue& seconds) {
  constexpr double longest = 9e9;  // as a Duration's
  if (!seconds.is_number() || seconds.number < 0 || seconds.number > longest)
    seconds.refuse("a duration in seconds");
  const double whole = std::floor(seconds.number);
  return static_cast<std::int64_t>(whole) * 1'000'000'000 + std::llround((seconds.number - whole) * 1e9);
}

// A `thread` that is a number is its id.
ThreadInfo thread_in(const JsonValue& line) {
  const JsonValue& thread = line["thread"];
  const bool is_id = thread.kind == JsonValue::integer && std::in_range<std::uint32_t>(thread.whole);
  const JsonValue& id = is_id ? thread : line["thread_id"];
  // Any other, such as a pthread_t, is no id of the kernel's.
  return {std::in_range<std::uint32_t>(id.whole) ? static_cast<std::uint32_t>(id.whole) : 0,
          is_id ? "" : thread.as_text()};
}

bool has_series(const Schema& schema) {
  return detail::count_fields(schema, &FieldSchema::type, FieldType::series) != 0;
}

}  // namespace

core::EncodedEvent FieldEncoder::encode(core::EventId event, const JsonValue& line,
                                        std::uint64_t line_number) try {
  const Schema& schema = catalogue_.event(event);
  const JsonValue& fields = line["fields"];
  const JsonValue& nonfinite = line["nonfinite"].as_object();
  const bool has_labels = line["labels"].as_object().inner != 0;
  detail::LongContents contents;
  for (unsigned index = 0; index != schema.field_count; ++index) {
    const FieldSchema& field = schema.fields[index];
    const JsonValue& written = fields[field.name];
    const JsonValue& value = written.kind != JsonValue::null ? written : nonfinite[field.name];
    const bool is_set = value.kind != JsonValue::null || (field.type == FieldType::series && has_labels);
    contents.fixed_bytes += detail::width_of(field.type);
    if (is_set) contents.present |= static_cast<std::uint16_t>(1U << index);
    if (field.type == FieldType::text) {
      const std::string_view text = value.as_text();
      contents.texts[contents.text_count++] = {text.data(), text.size(), field.offset};
    } else if (is_set) {
      contents.slots[field.offset / 8] |= bits_of(schema, field.type, value, line) << field.offset % 8 * 8;
    }
  }
  core::EncodedEvent encoded{event, contents};
  if (const std::string_view experiment = line["experiment"].as_text(); !experiment.empty())
    encoded.front().experiment = catalogue_.add_experiment(experiment);
  encoded.set_thread(catalogue_.threads(), thread_in(line));

  const auto leave_out = [&](std::string_view name) {
    left_out_.add(left_out_.count != 0 ? ""
                                       : (core::quote(name) + " of ").append(schema.name) + " on line " +
                                             std::to_string(line_number));
  };
  for (const JsonValue& value : fields) {
    if (value.kind != JsonValue::null && std::ranges::count(schema, value.key, &FieldSchema::name) == 0)
      leave_out(value.key);
  }
  if (has_labels && !has_series(schema)) leave_out("labels");
  return encoded;
} catch (const std::invalid_argument& error) {  // labels or tags that the catalogue refuses
  constexpr std::string_view ours = "ringtap: ";
  const std::string_view cause = error.what();
  throw BadLine{std::string{cause.substr(cause.starts_with(ours) ? ours.size() : 0)}};
}

std::uint64_t FieldEncoder::bits_of(const Schema& schema, FieldType type, const JsonValue& value,
                                    const JsonValue& line) {
  switch (type) {
    case FieldType::integer: return static_cast<std::uint64_t>(value.as_integer());
    case FieldType::real: return detail::bits_of(real_in(value));
    case FieldType::duration: return static_cast<std::uint64_t>(nanoseconds_in(value));
    case FieldType::flag:
      if (value.kind != JsonValue::flag) value.refuse("true or false");
      return static_cast<std::uint64_t>(value.whole);
    case FieldType::label: return catalogue_.add_label(value.as_text());
    case FieldType::series: return series_of(schema, value.as_text(), line);
    case FieldType::tags: return catalogue_.add_tags(pairs_in(value));
    case FieldType::text: break;
  }
  return 0;
}

// A line's labels are those of its Series, and again those of its label fields.
core::NameId FieldEncoder::series_of(const Schema& schema, std::string_view name, const JsonValue& line) {
  pairs_in(line["labels"]);
  std::erase_if(pairs_, [&](const detail::LabelText& label) {
    const FieldSchema* field = std::ranges::find(schema, label.key, &FieldSchema::name);
    return field != schema.end() && field->type == FieldType::label && field->role == FieldRole::label &&
           line["fields"][label.key].text == label.value;
  });
  if (name.empty() && pairs_.empty()) return 0;
  return catalogue_.add_series(name.empty() ? schema.name : name, pairs_, series_role_in(line["role"]));
}

std::span<const detail::LabelText> FieldEncoder::pairs_in(const JsonValue& object) {
  pairs_.clear();
  for (const JsonValue& pair : object.as_object()) {
    if (pair.kind != JsonValue::null) pairs_.push_back({pair.key, pair.as_text()});
  }
  return pairs_;
}

}  // namespace ringtap::importing
