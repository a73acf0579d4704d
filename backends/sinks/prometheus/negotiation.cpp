#include "sinks/prometheus/negotiation.hpp"

#include <algorithm>
#include <charconv>

#include "core/text.hpp"

namespace ringtap::sinks {
namespace {

constexpr ScrapeFormat open_metrics_format{"application/openmetrics-text; version=1.0.0; charset=utf-8",
                                           to_open_metrics};
constexpr ScrapeFormat protobuf_format{
    "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited",
    to_protobuf};

// One item of a header, such as "text/plain;version=0.0.4;q=0.5". All is in lower case.
struct Preference {
  std::string name;
  Labels parameters{};
  double weight = 1;  // 0 refuses it

  std::string_view parameter(const std::string& key, std::string_view fallback = "") const {
    const auto found = parameters.find(key);
    return found != parameters.end() ? std::string_view{found->second} : fallback;
  }
};

// No value that matters here has a separator within its quotes.
std::vector<Preference> preferences_in(std::string_view header) {
  std::string plain = core::lower_case(header);
  std::erase(plain, '"');
  std::vector<Preference> preferences;
  for (const std::string& item : core::split_list(plain)) {
    const std::vector<std::string> parts = core::split_list(item, ';');
    if (parts.empty()) continue;
    Preference preference{parts.front()};
    for (const std::string& part : parts) {
      const std::vector<std::string> pair = core::split_list(part, '=');
      if (pair.size() == 2) preference.parameters.emplace(pair[0], pair[1]);
    }
    const std::string_view weight = preference.parameter("q", "1");
    std::from_chars(weight.data(), weight.data() + weight.size(), preference.weight);
    preferences.push_back(std::move(preference));
  }
  return preferences;
}

// Null if it is none of ours.
const ScrapeFormat* format_named(const Preference& type) {
  if (type.name == "application/vnd.google.protobuf" &&
      type.parameter("proto") == "io.prometheus.client.metricfamily" &&
      type.parameter("encoding") == "delimited")
    return &protobuf_format;
  if (type.name == "application/openmetrics-text" && type.parameter("version", "1.0.0") == "1.0.0")
    return &open_metrics_format;
  return type.name == "text/plain" || type.name == "text/*" || type.name == "*/*" ? &plain_text_format
                                                                                  : nullptr;
}

}  // namespace

const ScrapeFormat& format_for(const net::PageRequest& request) {
  const bool wants_classic =
      std::ranges::count(core::split_list(request.query, '&'), "histograms=classic") != 0;
  const ScrapeFormat* best = &plain_text_format;
  double best_weight = 0;
  for (const Preference& type : preferences_in(request.accept)) {
    const ScrapeFormat* const format = format_named(type);
    if (format == nullptr || (format == &protobuf_format && wants_classic)) continue;
    if (type.weight > best_weight) {
      best = format;
      best_weight = type.weight;
    }
  }
  return *best;
}

bool accepts_gzip(const net::PageRequest& request) {
  const std::vector<Preference> codings = preferences_in(request.accept_encoding);
  const auto weight_of = [&](std::string_view name, double fallback) {
    const auto found = std::ranges::find(codings, name, &Preference::name);
    return found != codings.end() ? found->weight : fallback;
  };
  const double any = weight_of("*", 0);
  const double gzip = weight_of("gzip", any);
  return gzip > 0 && gzip >= weight_of("identity", any);
}

}  // namespace ringtap::sinks
