#include "sinks/otlp/settings.hpp"

#include <algorithm>
#include <charconv>

#include "config/options.hpp"
#include "config/properties.hpp"
#include "core/diagnostics.hpp"
#include "core/text.hpp"

namespace ringtap::sinks {
namespace {

using std::chrono::milliseconds;

constexpr std::string_view default_endpoint = "http://localhost:4318";
constexpr std::chrono::seconds default_timeout{10};
constexpr std::chrono::seconds default_interval{60};

struct Signal {
  const char* name;
  const char* path;
};

constexpr Signal metrics{"METRICS", "v1/metrics"};
constexpr Signal logs{"LOGS", "v1/logs"};

std::string value_of(const std::string& variable) { return std::string{core::variable(variable.c_str())}; }

std::string own_variable(const Signal& signal, const char* setting) {
  return std::string{"OTEL_EXPORTER_OTLP_"} + signal.name + '_' + setting;
}

// The signal's own if that is set, and otherwise the one for all signals.
std::string variable_for(const Signal& signal, const char* setting) {
  const std::string own = own_variable(signal, setting);
  return value_of(own).empty() ? std::string{"OTEL_EXPORTER_OTLP_"} + setting : own;
}

milliseconds read_milliseconds(const std::string& variable, milliseconds fallback) {
  const std::string text = value_of(variable);
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && *end == '\0' && number >= 0) return milliseconds{number};
  if (!text.empty()) core::warn(variable + " is ignored, as it is no whole number of milliseconds");
  return fallback;
}

// The first choice is the default.
std::string_view read_choice(const std::string& variable, std::initializer_list<std::string_view> choices) {
  const std::string text = core::lower_case(value_of(variable));
  const auto* found = std::ranges::find(choices, text);
  if (found != choices.end()) return *found;
  if (!text.empty()) core::warn(variable + " is ignored, and ringtap uses " + std::string{*choices.begin()});
  return *choices.begin();
}

std::string percent_decoded(std::string_view text) {
  std::string out;
  for (std::size_t at = 0; at != text.size(); ++at) {
    unsigned char byte = 0;
    const bool is_escape =
        text[at] == '%' && at + 2 < text.size() &&
        std::from_chars(&text[at + 1], &text[at + 1] + 2, byte, 16).ptr == &text[at + 1] + 2;
    out += is_escape ? static_cast<char>(byte) : text[at];
    at += is_escape ? 2 : 0;
  }
  return out;
}

// "key=value,key=value". The warning has no part of it, as headers are secrets.
Labels read_pairs(const std::string& variable) {
  Labels pairs;
  for (const std::string& item : core::split_list(value_of(variable))) {
    const std::string_view pair = item;
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos || equals == 0) {
      core::warn(variable + " is ignored, as it is no list of key=value");
      return {};
    }
    pairs[percent_decoded(core::trim(pair.substr(0, equals)))] =
        percent_decoded(core::trim(pair.substr(equals + 1)));
  }
  return pairs;
}

std::vector<std::string> headers_for(const Signal& signal, const OtlpOptions& options) {
  Labels given = read_pairs(variable_for(signal, "HEADERS"));
  for (const auto& [name, value] : options.headers) given[name] = value;
  std::vector<std::string> headers{"Content-Type: application/x-protobuf"};
  for (const auto& [name, value] : given) {
    std::string line = (name + ": ").append(value);
    if (core::printable(line) == line && name.find_first_of(": ") == std::string::npos) {
      headers.push_back(std::move(line));
    } else {
      core::warn("an OTLP header is left out, as it has a character that a header cannot");
    }
  }
  return headers;
}

std::string url_for(const Signal& signal, const OtlpOptions& options) {
  std::string url = value_of(own_variable(signal, "ENDPOINT"));
  if (options.endpoint.empty() && !url.empty()) return url;
  url = options.endpoint.empty() ? value_of("OTEL_EXPORTER_OTLP_ENDPOINT") : options.endpoint;
  if (url.empty() && config::is_otlp_in_environment()) return {};  // only the other signal was given one
  if (url.empty()) url = default_endpoint;
  return url + (url.ends_with('/') ? "" : "/") + signal.path;
}

std::optional<net::Destination> destination_for(const Signal& signal, const OtlpOptions& options) {
  const std::vector<std::string> exporters =
      core::split_list(core::lower_case(value_of(std::string{"OTEL_"} + signal.name + "_EXPORTER")));
  if (!exporters.empty() && std::ranges::count(exporters, "otlp") == 0) return std::nullopt;
  const std::string protocol = variable_for(signal, "PROTOCOL");
  if (options.endpoint.empty() && core::lower_case(value_of(protocol)) == "grpc") {
    core::warn(protocol + " is grpc, and ringtap speaks http/protobuf, so it sends no " +
               core::lower_case(signal.name));
    return std::nullopt;
  }
  const std::string url = url_for(signal, options);
  if (url.empty()) return std::nullopt;
  return net::Destination{url,
                          headers_for(signal, options),
                          read_milliseconds(variable_for(signal, "TIMEOUT"), default_timeout),
                          value_of(variable_for(signal, "CERTIFICATE")),
                          value_of(variable_for(signal, "CLIENT_CERTIFICATE")),
                          value_of(variable_for(signal, "CLIENT_KEY")),
                          read_choice(variable_for(signal, "COMPRESSION"), {"none", "gzip"}) == "gzip"};
}

Labels read_resource(const Properties& process) {
  namespace key = config::key;
  const auto own = [&](const char* name) { return std::string{config::text_of(process, name)}; };
  Labels resource = read_pairs("OTEL_RESOURCE_ATTRIBUTES");
  if (const std::string name = value_of("OTEL_SERVICE_NAME"); !name.empty()) resource["service.name"] = name;
  resource.emplace("service.name", "unknown_service:" + own(key::program));
  // One that is given may be a whole container's, whose processes would write over each other's series.
  resource.emplace("service.instance.id", own(key::host)).first->second += ':' + own(key::pid);
  resource.emplace("host.name", own(key::host));
  if (process.contains(key::rank)) resource.emplace("ringtap.rank", own(key::rank));
  return resource;
}

}  // namespace

OtlpSettings read_otlp_settings(const OtlpOptions& options, const Properties& process) {
  constexpr milliseconds shortest_interval{10};
  const milliseconds interval = options.interval
                                    ? *options.interval
                                    : read_milliseconds("OTEL_METRIC_EXPORT_INTERVAL", default_interval);
  read_choice(own_variable(metrics, "DEFAULT_HISTOGRAM_AGGREGATION"), {"base2_exponential_bucket_histogram"});
  // Our counters and histograms are all synchronous, and so `lowmemory` makes them deltas too.
  const std::string_view temporality =
      read_choice(own_variable(metrics, "TEMPORALITY_PREFERENCE"), {"cumulative", "delta", "lowmemory"});
  return {destination_for(metrics, options),
          destination_for(logs, options),
          std::clamp<milliseconds>(interval, shortest_interval, std::chrono::days{365}),
          read_resource(process),
          std::chrono::system_clock::now(),
          options.gen_ai_operation,
          options.gen_ai_provider,
          std::string{config::text_of(process, config::key::rank)},
          options.max_request_bytes,
          temporality != "cumulative"};
}

}  // namespace ringtap::sinks
