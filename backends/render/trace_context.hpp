// The W3C Trace Context in a request's id, by which an exemplar or a log record leads to a trace.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ringtap::render {

// All are lower-case hexadecimal digits.
struct TraceContext {
  std::string trace_id;     // 32
  std::string parent_id{};  // 16, or empty if the id was a bare trace id
  std::string flags{};      // 2, likewise
};

// For a trace id, or a whole `traceparent` header. An id of only zeros is none.
std::optional<TraceContext> trace_context_of(std::string_view request_id);

}  // namespace ringtap::render
