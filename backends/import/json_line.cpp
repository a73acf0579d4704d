#include "import/json_line.hpp"

#include <limits>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "import/numbers.hpp"

namespace ringtap::importing {
namespace {

constexpr std::size_t most_values = 65'536;  // in one line: some 6 MB

// Such a word that stands outside a string gets quotes.
std::string with_nonfinite_quoted(std::string_view line) {
  std::string out;
  bool is_in_string = false;
  while (!line.empty()) {
    std::string_view word;
    for (const std::string_view each : {"NaN", "Infinity", "-Infinity"}) {
      if (!is_in_string && line.starts_with(each)) word = each;
    }
    const std::string_view taken = !word.empty() ? word : line.substr(0, line.front() == '\\' ? 2 : 1);
    word.empty() ? out.append(taken) : out.append("\"").append(word).append("\"");
    is_in_string ^= taken == "\"";
    line.remove_prefix(taken.size());
  }
  return out;
}

}  // namespace

const JsonValue& JsonValue::operator[](std::string_view name) const noexcept {
  static const JsonValue missing;
  for (const JsonValue& member : *this) {
    if (member.key == name) return member;
  }
  return missing;
}

std::string_view JsonValue::as_text() const {
  if (is_compound()) refuse("a text");
  return text;
}

const JsonValue& JsonValue::as_object() const {
  if (kind != object && kind != null) refuse("an object");
  return *this;
}

const JsonValue& JsonValue::as_list() const {
  if (kind != list && kind != null) refuse("a list");
  return *this;
}

std::int64_t JsonValue::as_integer() const {
  if (kind == integer || kind == null) return whole;
  const std::optional<std::int64_t> exact = kind == real ? as_whole(number) : std::nullopt;
  if (!exact) refuse("a whole number");
  return *exact;
}

void JsonValue::refuse(std::string_view expected) const {
  const std::string found = kind == list     ? "a list"
                            : kind == object ? "an object"
                            : kind == null   ? "null"
                            : kind == string ? core::quote(text)
                                             : core::shorten(text, 32);
  throw BadLine{
      ((key.empty() ? "an item" : core::quote(key)) + " is " + found + ", which is not ").append(expected)};
}

// Takes the parser's events.
class JsonLine::Builder {
 public:
  explicit Builder(JsonLine& line) noexcept : values_{line.values_}, open_{line.open_} { open_.clear(); }

  bool null() { return add(JsonValue::null, ""); }
  bool boolean(bool value) { return add(JsonValue::flag, value ? "true" : "false", value ? 1 : 0); }
  bool string(std::string& value) { return add(JsonValue::string, value); }
  bool number_float(double value, const std::string& text) { return add(JsonValue::real, text, 0, value); }
  bool number_integer(std::int64_t value) {
    return add(JsonValue::integer, std::to_string(value), value, static_cast<double>(value));
  }
  bool number_unsigned(std::uint64_t value) {
    return value <= std::numeric_limits<std::int64_t>::max()
               ? number_integer(static_cast<std::int64_t>(value))
               : number_float(static_cast<double>(value), std::to_string(value));
  }

  bool key(std::string& name) {
    next().key = name;
    return true;
  }

  bool start_object(std::size_t /*size*/) { return open(JsonValue::object); }
  bool start_array(std::size_t /*size*/) { return open(JsonValue::list); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }
  static bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                          const nlohmann::json::exception& /*error*/) {
    return false;
  }

 private:
  JsonValue& next() { return size_ != values_.size() ? values_[size_] : values_.emplace_back(); }

  bool add(JsonValue::Kind kind, std::string_view text, std::int64_t whole = 0, double number = 0) {
    JsonValue& value = next();
    if (open_.empty() || values_[open_.back()].kind == JsonValue::list) value.key.clear();
    value.kind = kind;
    value.text = text;
    value.whole = whole;
    value.number = number;
    value.inner = 0;
    return ++size_ <= most_values;
  }

  bool open(JsonValue::Kind kind) {
    const bool has_room = add(kind, "");
    open_.push_back(size_ - 1);
    return has_room;
  }

  bool close() {
    values_[open_.back()].inner = size_ - open_.back() - 1;
    open_.pop_back();
    return true;
  }

  std::vector<JsonValue>& values_;
  std::vector<std::size_t>& open_;
  std::size_t size_ = 0;
};

const JsonValue* JsonLine::parse(std::string_view line) {
  const auto is_json = [&](std::string_view text) {
    Builder builder{*this};
    return nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder);
  };
  return is_json(line) || is_json(with_nonfinite_quoted(line)) ? values_.data() : nullptr;
}

}  // namespace ringtap::importing
