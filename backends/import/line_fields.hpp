// The fields, the experiment and the thread of an event line, as the records of its schema.
#pragma once

#include "core/catalogue.hpp"
#include "core/encode.hpp"
#include "import/json_line.hpp"
#include "import/omissions.hpp"

namespace ringtap::importing {

class FieldEncoder {
 public:
  explicit FieldEncoder(core::Catalogue& catalogue) noexcept : catalogue_{catalogue} {}

  // All but its time. Throws BadLine for a value that its field cannot hold.
  core::EncodedEvent encode(core::EventId event, const JsonValue& line, std::uint64_t line_number);

  // The values for which their schemas had no field.
  const Omissions& left_out() const noexcept { return left_out_; }

 private:
  std::uint64_t bits_of(const Schema& schema, FieldType type, const JsonValue& value, const JsonValue& line);
  core::NameId series_of(const Schema& schema, std::string_view name, const JsonValue& line);
  std::span<const detail::LabelText> pairs_in(const JsonValue& object);

  core::Catalogue& catalogue_;
  std::vector<detail::LabelText> pairs_;
  Omissions left_out_;
};

}  // namespace ringtap::importing
