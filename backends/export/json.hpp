// What the command and the webhook both write as JSON. docs/command.md specifies it.
#pragma once

#include <nlohmann/json.hpp>

#include <ringtap/anomaly.hpp>

namespace ringtap::exporters {

// It writes NaN and infinity as null, which is what the format asks for.
using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

inline Json json_of(const Anomaly& anomaly) {
  std::optional<double> seconds;
  if (anomaly.time) seconds = std::chrono::duration<double>{anomaly.time->time_since_epoch()}.count();
  Json incident;
  if (const auto& of = anomaly.incident)
    incident = {{"id", of->id}, {"ranks", of->ranks}, {"of_ranks", of->of_ranks}};
  return {{"series", anomaly.series},
          {"labels", anomaly.labels},
          {"kind", to_string(anomaly.kind)},
          {"severity", to_string(anomaly.severity)},
          {"row", anomaly.row},
          {"step", or_null(anomaly.step)},
          {"time", or_null(seconds)},
          {"value", anomaly.value},
          {"expected", {anomaly.expected.low, anomaly.expected.high}},
          {"confidence", anomaly.confidence},
          {"message", anomaly.message},
          {"incident", incident}};
}

// On one line. Invalid UTF-8 becomes U+FFFD.
inline std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ringtap::exporters
