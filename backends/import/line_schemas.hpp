// The schema of each event line: the one that a line has declared, else the built-in one of its name, else
// one that is guessed from its fields.
#pragma once

#include <map>

#include "core/catalogue.hpp"
#include "import/json_line.hpp"

namespace ringtap::importing {

// `automatic` for null. Throws BadLine.
SeriesRole series_role_in(const JsonValue& word);

// Its calls throw BadLine.
class LineSchemas {
 public:
  explicit LineSchemas(core::Catalogue& catalogue) noexcept : catalogue_{catalogue} {}

  // It holds for later lines of its name, until another is declared.
  void declare(const Schema& schema) { known_[std::string{schema.name}] = {add(schema), false}; }
  void declare(std::string_view event, const JsonValue& schema);

  // A guessed schema gains the fields that it meets, for as long as it has room.
  core::EventId of(std::string_view event, const JsonValue& line);

 private:
  struct Known {
    core::EventId id;
    bool is_guessed;
  };

  core::EventId add(const Schema& schema);
  core::EventId add(Schema schema, std::vector<FieldSchema> fields);
  core::EventId extend(const Schema& schema, const JsonValue& line, std::optional<core::EventId> id);

  core::Catalogue& catalogue_;
  std::map<std::string, Known, std::less<>> known_;
};

}  // namespace ringtap::importing
