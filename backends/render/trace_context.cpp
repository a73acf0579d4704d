#include "render/trace_context.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace ringtap::render {
namespace {

constexpr std::size_t trace_id_digits = 32;

// Version, trace id, parent id and flags.
constexpr std::string_view traceparent_shape = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";

bool has_shape(std::string_view text, std::string_view shape) noexcept {
  constexpr std::string_view digits = "0123456789abcdef";
  return std::ranges::equal(text, shape, [&](char given, char wanted) {
    return wanted == 'x' ? digits.find(given) != std::string_view::npos : given == wanted;
  });
}

bool is_all_zeros(std::string_view id) noexcept {
  return id.find_first_not_of('0') == std::string_view::npos;
}

}  // namespace

std::optional<TraceContext> trace_context_of(std::string_view request_id) {
  const std::string id = core::lower_case(request_id.substr(0, traceparent_shape.size()));
  if (has_shape(id, traceparent_shape.substr(3, trace_id_digits)))
    return is_all_zeros(id) ? std::nullopt : std::optional{TraceContext{id}};

  // Versions after 00 may have further parts, and ff is forbidden.
  const std::string_view rest = request_id.substr(id.size());
  if (!has_shape(id, traceparent_shape) || id.starts_with("ff") ||
      (!rest.empty() && (id.starts_with("00") || rest.front() != '-')))
    return std::nullopt;
  const std::vector<std::string> parts = core::split_list(id, '-');
  if (is_all_zeros(parts[1]) || is_all_zeros(parts[2])) return std::nullopt;
  return TraceContext{parts[1], parts[2], parts[3]};
}

}  // namespace ringtap::render
