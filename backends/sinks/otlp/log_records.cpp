#include "sinks/otlp/log_records.hpp"

#include <cmath>

#include "core/format.hpp"
#include "render/printers.hpp"
#include "sinks/otlp/requests.hpp"

namespace ringtap::sinks {
namespace {

using render::add_message;
using render::add_text;
using render::FieldNumber;
using render::Message;

namespace record {
constexpr FieldNumber time = 1, severity = 2, severity_text = 3, body = 5, attributes = 6, flags = 8,
                      trace_id = 9, span_id = 10, observed = 11, event_name = 12;
}

struct LogSeverity {
  int number;
  std::string_view text;
};

// As INFO, WARN, ERROR and ERROR4. FATAL would say that the program has ended.
LogSeverity log_severity(Severity severity) {
  constexpr std::array numbers{9, 13, 17, 20};
  return {numbers[static_cast<std::size_t>(severity)], to_string(severity)};
}

LogSeverity log_severity(LogLevel level) {
  constexpr std::array<LogSeverity, 4> levels{{{5, "debug"}, {9, "info"}, {13, "warning"}, {17, "error"}}};
  return levels[static_cast<std::size_t>(level)];
}

struct RecordHeading {
  std::string_view event_name;
  Time time;
  Time observed;
  LogSeverity severity;
  std::string_view body;
};

void add_heading(Message& message, const RecordHeading& heading) {
  message.add_fixed64(record::time, nanoseconds_of(heading.time));
  message.add_fixed64(record::observed, nanoseconds_of(heading.observed));
  message.add_enum(record::severity, heading.severity.number);
  add_text(message, record::severity_text, heading.severity.text);
  add_text(message, record::event_name, heading.event_name);
  add_message(message, record::body, [&](Message& body) { add_text(body, any::text, heading.body); });
}

template <class Value>
void add_own_attribute(Message& message, std::string_view key, const Value& value) {
  add_attribute(message, record::attributes, std::string{"ringtap."}.append(key), value);
}

// Returns whether the id has one. Of a traceparent, the span is the caller's.
bool add_trace_of(Message& message, std::string_view request_id) {
  const std::optional<render::TraceContext> context = render::trace_context_of(request_id);
  if (!context) return false;
  add_trace_ids(message, record::trace_id, record::span_id, *context);
  if (!context->flags.empty())
    message.add_fixed32(record::flags, static_cast<std::uint32_t>(std::stoi(context->flags, nullptr, 16)));
  return true;
}

// An entry of a map that is a map itself, unless it would be empty.
template <class Map>
void add_inner_map(Message& map, std::string_view key, const Map& values) {
  if (values.empty()) return;
  add_attribute(map, any::values, key, [&](Message& value) {
    add_message(value, any::map, [&](Message& inner) { add_attributes(inner, any::values, values); });
  });
}

// Makes `value` an array of maps.
void fill_with_evidence(Message& value, const std::vector<Evidence>& all) {
  Message array{value, any::array};
  for (const Evidence& evidence : all) {
    Message element{array, any::values};
    Message map{element, any::map};
    add_attribute(map, any::values, "kind", to_string(evidence.kind));
    add_attribute(map, any::values, "text", evidence.text);
    add_attribute(map, any::values, "name", evidence.name);
    add_inner_map(map, "labels", evidence.labels);
    add_inner_map(map, "figures", evidence.figures);
  }
}

void add_anomaly_attributes(Message& message, const Anomaly& anomaly) {
  const auto add = [&](std::string_view key, const auto& value) { add_own_attribute(message, key, value); };
  add("series", anomaly.series);
  for (const auto& [key, value] : anomaly.labels) add("label." + key, value);
  add("kind", to_string(anomaly.kind));
  add("severity", to_string(anomaly.severity));
  add("row", anomaly.row);
  if (anomaly.step) add("step", *anomaly.step);
  add("value", anomaly.value);
  if (!std::isnan(anomaly.expected.low)) add("expected.low", anomaly.expected.low);
  if (!std::isnan(anomaly.expected.high)) add("expected.high", anomaly.expected.high);
  add("confidence", anomaly.confidence);
  if (anomaly.began) add("began", nanoseconds_of(*anomaly.began));
  if (anomaly.ended) add("ended", nanoseconds_of(*anomaly.ended));
  if (!anomaly.evidence.empty())
    add("evidence", [&](Message& value) { fill_with_evidence(value, anomaly.evidence); });
}

// A duration is in seconds, as in the metrics.
void add_event_field(Message& message, std::string_view name, const FieldValue& field) {
  std::visit(
      [&]<class Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, std::chrono::nanoseconds>) {
          add_own_attribute(message, name, core::seconds_of(value));
        } else if constexpr (!std::is_same_v<Value, std::monostate>) {
          add_own_attribute(message, name, value);
        }
      },
      field);
}

}  // namespace

std::string log_record(const Anomaly& anomaly, Time now) {
  return Packer::item([&](Message& message) {
    if (anomaly.ended) {
      add_heading(message,
                  {"ringtap.recovery", *anomaly.ended, now, log_severity(LogLevel::info), anomaly.message});
    } else {
      add_heading(message, {"ringtap.anomaly", anomaly.time.value_or(now), now,
                            log_severity(anomaly.severity), anomaly.message});
    }
    add_anomaly_attributes(message, anomaly);
    for (const Evidence& evidence : anomaly.evidence) {
      if (evidence.kind == EvidenceKind::request && add_trace_of(message, evidence.name)) break;
    }
  });
}

std::string log_record(const Event& event, const OpenRequests::Origin& origin, Time now) {
  return Packer::item([&](Message& message) {
    add_heading(message, {event.name(), event.time(), now, log_severity(event.schema().level),
                          render::log_line(event)});
    if (!event.experiment().empty()) add_own_attribute(message, "experiment", event.experiment());
    for (const FieldSchema& field : event.schema()) {
      if (field.name != "request_id" && field.type != FieldType::tags)
        add_event_field(message, field.name, event.field(field.name));
    }
    if (!origin.request_id.empty())
      add_attribute(message, record::attributes, request_id_attribute, origin.request_id);
    add_trace_of(message, origin.request_id);
    if (origin.tags == nullptr) return;
    for (const auto& [key, value] : *origin.tags) add_own_attribute(message, "tag." + key, value);
  });
}

}  // namespace ringtap::sinks
