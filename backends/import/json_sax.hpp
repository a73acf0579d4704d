// What the readers of a JsonText share: it gives the parser every number in quotes, so all values are text.
#pragma once

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "import/json_records.hpp"
#include "import/row_reader.hpp"

namespace ringtap::importing {

class QuotedSax : public nlohmann::json::json_sax_t {
 public:
  // One value of the text that it was made with. Throws InputError.
  void parse_next(JsonText& text) {
    using Json = nlohmann::json;
    if (Json::sax_parse(text.begin(), JsonText::end(), this, Json::input_format_t::json, false)) return;
    throw InputError{text.line(), is_misencoded_       ? "this is not UTF-8; save the file in UTF-8"
                                  : text.skip_blanks() ? "this is not valid JSON"
                                                       : "the JSON is cut short; is it still being written?"};
  }

  bool null() final { return add(""); }
  bool boolean(bool value) final { return add(value ? "true" : "false"); }
  bool string(std::string& value) final { return add(core::trim(value)); }

  bool number_integer(std::int64_t /*value*/) final { return false; }
  bool number_unsigned(std::uint64_t /*value*/) final { return false; }
  bool number_float(double /*value*/, const std::string& /*text*/) final { return false; }
  bool binary(nlohmann::json::binary_t& /*value*/) final { return false; }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) final {
    is_misencoded_ = std::string_view{error.what()}.find("ill-formed UTF-8") != std::string_view::npos;
    return false;
  }

 protected:
  explicit QuotedSax(const JsonText& text) noexcept : text_{text} {}

  // Null is empty.
  virtual bool add(std::string_view value) = 0;

  // Before one more object or list is opened.
  void check_depth(std::size_t open) const {
    if (open == max_nesting) throw InputError{line(), "the JSON is nested deeper than the limit of 64"};
  }

  std::uint64_t line() const noexcept { return text_.line(); }

 private:
  const JsonText& text_;
  bool is_misencoded_ = false;
};

}  // namespace ringtap::importing
