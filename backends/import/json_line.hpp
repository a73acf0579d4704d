// One line of JSON as a tree. Each line takes the memory of the one before, which makes this several times
// as fast as a document.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace ringtap::importing {

// What is wrong with one line, as in "it has no \"time\"". It costs only that line.
struct BadLine : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The values within an object or a list follow it in memory. Iterating gives the outermost of them.
struct JsonValue {
  enum Kind : std::uint8_t { null, flag, integer, real, string, list, object };

  struct Iterator {
    const JsonValue* value;

    const JsonValue& operator*() const noexcept { return *value; }
    void operator++() noexcept { value += 1 + value->inner; }
    bool operator!=(const Iterator& other) const noexcept { return value != other.value; }
  };

  Kind kind = null;
  std::string key;         // in an object
  std::string text;        // of a string; and a flag or a number as it is written
  std::int64_t whole = 0;  // of a flag or an integer
  double number = 0;       // of an integer or a real
  std::size_t inner = 0;   // values within it, at any depth

  Iterator begin() const noexcept { return {this + 1}; }
  Iterator end() const noexcept { return {this + 1 + inner}; }

  bool is_number() const noexcept { return kind == integer || kind == real; }
  bool is_compound() const noexcept { return kind == list || kind == object; }

  // A member. One that is missing is null.
  const JsonValue& operator[](std::string_view name) const noexcept;

  // Each throws BadLine for a value of another kind. Null is empty, and a number or a flag is a text too.
  std::string_view as_text() const;
  const JsonValue& as_object() const;
  const JsonValue& as_list() const;
  std::int64_t as_integer() const;

  // Throws BadLine: it is not what was `expected`, such as "a number".
  [[noreturn]] void refuse(std::string_view expected) const;
};

class JsonLine {
 public:
  // Null for what is no JSON. The NaN and Infinity that Python writes are read as strings. The result lasts
  // until the next call.
  const JsonValue* parse(std::string_view line);

 private:
  class Builder;

  std::vector<JsonValue> values_;
  std::vector<std::size_t> open_;
};

}  // namespace ringtap::importing
