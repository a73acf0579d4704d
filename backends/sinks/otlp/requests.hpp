// What OTLP's requests for metrics and for logs share. The field numbers are those of opentelemetry-proto.
#pragma once

#include "render/protobuf.hpp"
#include "render/trace_context.hpp"
#include "sinks/otlp/settings.hpp"

namespace ringtap::sinks {

struct OtlpRequest {
  std::string body;
  std::uint64_t items;  // data points or log records
};

// Packs metrics or log records into as many requests as keep each within the settings' size.
class Packer {
 public:
  explicit Packer(const OtlpSettings& settings);

  // Calls fill(message) for one metric or log record.
  template <class Fill>
  static std::string item(Fill fill) {
    constexpr render::FieldNumber items = 2;
    std::string bytes;
    render::Message scope{bytes};
    render::add_message(scope, items, fill);
    return bytes;
  }

  bool could_take(const std::string& item) const noexcept { return item.size() <= room_; }
  void add(const std::string& item, std::uint64_t count);

  // All that were added since the last call.
  std::vector<OtlpRequest> take();

 private:
  void end_request();

  const OtlpSettings& settings_;
  const std::size_t room_;
  std::string items_;
  std::uint64_t count_ = 0;
  std::vector<OtlpRequest> requests_;
};

// Of an AnyValue; of a KeyValue; and of an ArrayValue or a KeyValueList.
namespace any {
constexpr render::FieldNumber text = 1, boolean = 2, integer = 3, real = 4, array = 5, map = 6;
constexpr render::FieldNumber key = 1, value = 2;
constexpr render::FieldNumber values = 1;
}  // namespace any

// `value` is a text, a number, a flag, or a function that fills an AnyValue.
template <class Value>
void add_attribute(render::Message& message, render::FieldNumber field, std::string_view key,
                   const Value& value) {
  render::Message pair{message, field};
  render::add_text(pair, any::key, key);
  render::Message held{pair, any::value};
  if constexpr (std::is_invocable_v<Value, render::Message&>) {
    value(held);
  } else if constexpr (std::is_same_v<Value, bool>) {
    held.add_bool(any::boolean, value);
  } else if constexpr (std::is_floating_point_v<Value>) {
    held.add_double(any::real, value);
  } else if constexpr (std::is_integral_v<Value>) {
    held.add_int64(any::integer, static_cast<std::int64_t>(value));
  } else {
    render::add_text(held, any::text, value);
  }
}

template <class Map>
void add_attributes(render::Message& message, render::FieldNumber field, const Map& values) {
  for (const auto& [key, value] : values) add_attribute(message, field, key, value);
}

// The attribute with a request's id, in exemplars and log records alike.
inline constexpr std::string_view request_id_attribute = "ringtap.request_id";

// As bytes. The span's is left out if the context has none.
void add_trace_ids(render::Message& message, render::FieldNumber trace_id, render::FieldNumber span_id,
                   const render::TraceContext& context);

inline std::uint64_t nanoseconds_of(Time time) {
  return static_cast<std::uint64_t>(time.time_since_epoch().count());
}

struct PartialSuccess {
  std::int64_t rejected = 0;
  std::string message{};
};

// From the body of an answer. One that cannot be read rejects nothing.
PartialSuccess partial_success_in(const std::string& reply);

}  // namespace ringtap::sinks
