#include "import/numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "core/text.hpp"

namespace ringtap::importing {
namespace {

struct Unit {
  std::string_view name;
  char measure;
  double size;
};

constexpr auto units = std::to_array<Unit>({
    {"%", '%', 1},        {"ns", 't', 1},       {"us", 't', 1e3},     {"µs", 't', 1e3},
    {"ms", 't', 1e6},     {"s", 't', 1e9},      {"min", 't', 60e9},   {"h", 't', 3600e9},
    {"B", 'b', 1},        {"kB", 'b', 1e3},     {"KB", 'b', 1e3},     {"MB", 'b', 1e6},
    {"GB", 'b', 1e9},     {"TB", 'b', 1e12},    {"KiB", 'b', 0x1p10}, {"MiB", 'b', 0x1p20},
    {"GiB", 'b', 0x1p30}, {"TiB", 'b', 0x1p40}, {"mW", 'w', 1},       {"W", 'w', 1e3},
    {"kW", 'w', 1e6},     {"Hz", 'f', 1},       {"kHz", 'f', 1e3},    {"MHz", 'f', 1e6},
    {"GHz", 'f', 1e9},    {"C", 'c', 1},        {"°C", 'c', 1},       {"KB/s", 'r', 1e3},
    {"MB/s", 'r', 1e6},   {"GB/s", 'r', 1e9},   {"it/s", 'i', 1},     {"tok/s", 'k', 1},
    {"tokens/s", 'k', 1},
});

constexpr auto unit_spellings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"sec", "s"},
    {"secs", "s"},
    {"seconds", "s"},
    {"msec", "ms"},
    {"mins", "min"},
    {"minutes", "min"},
    {"hours", "h"},
});

const Unit* find_unit(std::string_view name) noexcept {
  if (name.empty()) return nullptr;
  for (const auto& [other, usual] : unit_spellings) name = name == other ? usual : name;
  const auto* found = std::ranges::find(units, name, &Unit::name);
  return found != units.end() ? found : nullptr;
}

bool skip(std::string_view& text, std::string_view prefix) noexcept {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) noexcept {
  const std::string_view digits{text.begin(), std::ranges::find_if_not(text, is_digit)};
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  // from_chars gives no value for 1e999 or 1e-999.
  return error == std::errc{} ? value : std::strtod(std::string{text}.c_str(), nullptr);
}

bool is_wrapper(std::string_view name) noexcept {
  return name == "tensor" || name == "tf.Tensor" || name == "array" || name == "Array" ||
         name.starts_with("np.");
}

}  // namespace

std::optional<double> parse_wrapped(std::string_view inside) {
  const std::size_t comma = inside.find(',');
  if (comma != std::string_view::npos && inside.find('=') >= inside.find(',', comma + 1))
    return std::nullopt;  // a second number follows, and no keyword
  inside = inside.substr(0, comma);
  while (inside.ends_with(']') && skip(inside, "[")) inside.remove_suffix(1);
  return parse_plain(core::trim(inside));
}

std::optional<double> scale_of(std::string_view suffix) noexcept {
  constexpr std::string_view letters = "kKMGT";
  constexpr std::array scales{1e3, 1e3, 1e6, 1e9, 1e12};
  const std::size_t found = suffix.size() == 1 ? letters.find(suffix) : std::string_view::npos;
  return found != std::string_view::npos ? std::optional{scales[found]} : std::nullopt;
}

std::string_view known_unit(std::string_view name) noexcept {
  const Unit* unit = find_unit(name);
  return unit != nullptr ? unit->name : std::string_view{};
}

std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  if (decimal_mark == '.') {
    if (const auto value = parse_plain(cell)) return value;
  }
  const bool is_negative = skip(cell, "-") || skip(cell, "−");
  if (!is_negative) skip(cell, "+");
  std::string plain(is_negative ? 1 : 0, '-');
  const std::string_view first_group = take_digits(cell);
  plain += first_group;
  if (!first_group.empty() && first_group.size() <= 3 && first_group.front() != '0') {
    const std::array<std::string_view, 6> marks{
        decimal_mark == '.' ? "," : ".", " ", "'", "’", "\u00a0", "\u202f"};
    while (std::ranges::any_of(marks, [&](std::string_view mark) { return skip(cell, mark); })) {
      const std::string_view group = take_digits(cell);
      if (group.size() != 3) return std::nullopt;
      plain += group;
    }
  }
  if (skip(cell, {&decimal_mark, 1})) plain += '.';
  if (cell.starts_with('-') || cell.find('.') != std::string_view::npos) return std::nullopt;
  return parse_plain(plain.append(cell));
}

std::optional<Quantity> parse_quantity(std::string_view cell, char decimal_mark) {
  if (const auto value = parse_number(cell, decimal_mark)) return Quantity{*value, {}};
  if (const std::size_t open = cell.find('(');
      open != std::string_view::npos && cell.ends_with(')') && is_wrapper(cell.substr(0, open))) {
    const auto value = parse_wrapped(cell.substr(open + 1, cell.size() - open - 2));
    return value ? std::optional{Quantity{*value, {}}} : std::nullopt;
  }
  const std::size_t end = cell.find_last_of("0123456789") + 1;
  std::string_view rest = cell.substr(end);
  if (const std::optional<double> scale = scale_of(rest)) {
    const auto value = parse_number(cell.substr(0, end), decimal_mark);
    return value ? std::optional{Quantity{*value * *scale, {}}} : std::nullopt;
  }
  while (skip(rest, " ") || skip(rest, "\u00a0") || skip(rest, "\u202f")) {
  }
  const Unit* unit = find_unit(rest);
  const auto value = unit != nullptr ? parse_number(cell.substr(0, end), decimal_mark) : std::nullopt;
  return value ? std::optional{Quantity{*value, unit->name}} : std::nullopt;
}

std::optional<double> convert(const Quantity& quantity, std::string_view unit) noexcept {
  if (quantity.unit.empty() || quantity.unit == unit) return quantity.value;
  const Unit* from = find_unit(quantity.unit);
  const Unit* to = find_unit(unit);
  if (from == nullptr || to == nullptr || from->measure != to->measure) return std::nullopt;
  return quantity.value * from->size / to->size;
}

std::string_view unit_in_heading(std::string_view heading) noexcept {
  const std::size_t open = heading.find_last_of("[(");
  if (open == std::string_view::npos || !(heading.ends_with(']') || heading.ends_with(')'))) return {};
  return known_unit(heading.substr(open + 1, heading.size() - open - 2));
}

bool is_number(std::string_view cell) { return parse_quantity(cell, '.') || parse_quantity(cell, ','); }

MarkEvidence weigh_marks(std::string_view cell) {
  const auto with_point = parse_quantity(cell, '.');
  const auto with_comma = parse_quantity(cell, ',');
  return {
      int{with_comma.has_value()} - int{with_point.has_value()},
      with_point && with_comma && std::isfinite(with_point->value) && with_point->value != with_comma->value};
}

bool is_missing(std::string_view cell) {
  constexpr auto words = std::to_array<std::string_view>(
      {"–", "—", "na", "n/a", "#n/a", "[n/a]", "[not supported]", "null", "none"});
  return cell.find_first_not_of("-:") == std::string_view::npos ||  // also the rule of a Markdown table
         std::ranges::find(words, core::lower_case(cell)) != words.end();
}

}  // namespace ringtap::importing
