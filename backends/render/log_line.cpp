// An event as one readable line.
#include "render/printers.hpp"

#include <algorithm>

#include "core/catalogue.hpp"
#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::render {
namespace {

// Nothing for a field that is not set. In a wording, a flag is its name if true, and otherwise unset.
std::optional<std::string> field_text(const Event& event, const FieldSchema& field, bool in_wording) {
  const FieldValue value = event.field(field.name);
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  if (const auto* number = std::get_if<double>(&value)) return core::format_decimals(*number);
  if (const auto* duration = std::get_if<std::chrono::nanoseconds>(&value))
    return core::format_seconds(core::seconds_of(*duration));
  if (const auto* flag = std::get_if<bool>(&value)) {
    if (!in_wording) return *flag ? "true" : "false";
    return *flag ? std::optional{std::string{field.name}} : std::nullopt;
  }
  const auto* text = std::get_if<std::string_view>(&value);
  if (text == nullptr) return std::nullopt;
  if (field.type == FieldType::tags) return core::display_name("", event.tags());
  if (field.type != FieldType::series)
    return in_wording ? core::printable(*text) : '"' + core::printable(*text) + '"';
  Labels labels = event.labels();
  if (!event.experiment().empty()) labels.erase("experiment");  // the line begins with it
  return core::display_name(*text, labels);
}

// Replaces each {field}, and returns whether all were set. Other braces are plain text.
bool fill_in(std::string_view wording, const Event& event, std::string& out) {
  bool complete = true;
  for (std::size_t open = 0; (open = wording.find('{')) != std::string_view::npos;) {
    out.append(wording.substr(0, open));
    const std::string_view name = wording.substr(open + 1, wording.find('}', open) - open - 1);
    const auto* field = std::ranges::find(event.schema(), name, &FieldSchema::name);
    if (field == event.schema().end()) {
      out += '{';
      wording.remove_prefix(open + 1);
      continue;
    }
    const auto text = field_text(event, *field, true);
    complete &= text.has_value();
    out += text.value_or("?");
    wording.remove_prefix(std::min(open + name.size() + 2, wording.size()));
  }
  out.append(wording);
  return complete;
}

}  // namespace

std::string log_line(const Event& event) {
  std::string line = event.experiment().empty() ? "" : '[' + core::printable(event.experiment()) + "] ";
  std::string_view wording = event.schema().wording;
  if (wording.empty()) {
    line.append(event.name());
    for (const FieldSchema& field : event.schema()) {
      if (const auto text = field_text(event, field, false))
        line.append(" ").append(field.name).append("=").append(*text);
    }
    return line;
  }
  for (;;) {
    const std::size_t open = wording.find('[');
    const std::size_t close = wording.find(']', open);
    if (close == std::string_view::npos) break;
    fill_in(wording.substr(0, open), event, line);
    const std::string_view inside = wording.substr(open + 1, close - open - 1);
    if (inside.find('{') == std::string_view::npos) {
      line.append(wording.substr(open, close - open + 1));
    } else if (std::string part; fill_in(inside, event, part)) {
      line += part;
    }
    wording.remove_prefix(close + 1);
  }
  fill_in(wording, event, line);
  return line;
}

}  // namespace ringtap::render
