#include "sinks/otlp/requests.hpp"

#include <cmath>

#include <protozero/pbf_reader.hpp>

#include "render/metric_families.hpp"
#include "render/protobuf.hpp"

namespace ringtap::sinks {
namespace {

using analysis::Sketch;
using pipeline::SeriesMetric;
using render::add_message;
using render::add_text;
using render::FieldNumber;
using render::Message;
using render::MetricFamily;

// Metrics and logs have the same envelope.
namespace envelope {
constexpr FieldNumber by_resource = 1, resource = 1, attributes = 1, by_scope = 2, scope = 1, scope_name = 1,
                      items = 2;
}
namespace any {
constexpr FieldNumber key = 1, value = 2, text = 1, integer = 3, real = 4;
}
namespace metric {
constexpr FieldNumber name = 1, description = 2, unit = 3, gauge = 5, sum = 7, exponential_histogram = 10;
constexpr FieldNumber points = 1, temporality = 2, is_monotonic = 3;
constexpr int delta = 1, cumulative = 2;
}  // namespace metric
namespace point {
constexpr FieldNumber start = 2, time = 3, as_double = 4, as_int = 6, attributes = 7;
}
namespace histogram {
constexpr FieldNumber attributes = 1, count = 4, sum = 5, scale = 6, zeros = 7, positive = 8, negative = 9;
constexpr FieldNumber min = 12, max = 13, offset = 1, counts = 2;
}  // namespace histogram
namespace record {
constexpr FieldNumber time = 1, severity = 2, severity_text = 3, body = 5, attributes = 6, observed = 11,
                      event_name = 12;
}

constexpr std::size_t points_per_metric = 64;  // then it is repeated, so that a request can end there
constexpr int most_buckets = 640;              // of each sign: ten octaves keep the sketch's own scale

// By Severity: INFO, WARN, ERROR and ERROR4. FATAL would say that the program has ended.
constexpr std::array severity_numbers{9, 13, 17, 20};

// OpenTelemetry's semantic conventions for generative AI, as of 1.41. They are still changing.
struct GenAiName {
  std::string_view series;
  const char* metric;
  const char* error_type = nullptr;
};

constexpr std::array gen_ai_names{
    GenAiName{"inference.stop.duration", "gen_ai.server.request.duration"},
    GenAiName{"inference.exception.duration", "gen_ai.server.request.duration", "_OTHER"},
    GenAiName{"inference.stop.time_to_first_token", "gen_ai.server.time_to_first_token"},
    GenAiName{"inference.stop.duration_per_token", "gen_ai.server.time_per_output_token"}};

struct Exported {
  const SeriesMetric* series;
  Labels attributes;
};

std::pair<std::string, Exported> export_of(const SeriesMetric& series, const OtlpSettings& settings) {
  Labels attributes = series.key.labels;
  const auto* known = std::ranges::find(gen_ai_names, series.key.name, &GenAiName::series);
  if (known == gen_ai_names.end()) return {series.key.name, {&series, std::move(attributes)}};
  if (auto model = attributes.extract("model")) attributes.emplace("gen_ai.request.model", model.mapped());
  attributes.emplace("gen_ai.operation.name", settings.gen_ai_operation);
  attributes.emplace("gen_ai.provider.name", settings.gen_ai_provider);
  if (known->error_type != nullptr) attributes.emplace("error.type", known->error_type);
  return {known->metric, {&series, std::move(attributes)}};
}

// In UCUM, where what is only counted stands in braces.
std::string unit_of(const std::string& unit) {
  static constexpr std::array<std::string_view, 9> symbols{"", "s", "ms", "us", "ns", "min", "h", "%", "W"};
  if (unit == "bytes") return "By";
  if (unit == "ratio") return "1";
  return std::ranges::count(symbols, unit) != 0 ? unit : '{' + unit + '}';
}

std::uint64_t nanoseconds_of(Time time) {
  return static_cast<std::uint64_t>(time.time_since_epoch().count());
}

template <class Value>
void add_attribute(Message& message, FieldNumber field, std::string_view key, const Value& value) {
  Message pair{message, field};
  add_text(pair, any::key, key);
  Message held{pair, any::value};
  if constexpr (std::is_floating_point_v<Value>) {
    held.add_double(any::real, value);
  } else if constexpr (std::is_integral_v<Value>) {
    held.add_int64(any::integer, static_cast<std::int64_t>(value));
  } else {
    add_text(held, any::text, value);
  }
}

void add_attributes(Message& message, FieldNumber field, const Labels& labels) {
  for (const auto& [key, value] : labels) add_attribute(message, field, key, value);
}

// `items` are metrics or log records, each with its field number.
std::string in_envelope(const std::string& items, const OtlpSettings& settings) {
  std::string scope;
  Message scope_message{scope};
  add_message(scope_message, envelope::scope,
              [](Message& each) { each.add_string(envelope::scope_name, "ringtap"); });
  std::string body;
  Message request{body};
  add_message(request, envelope::by_resource, [&](Message& all) {
    add_message(all, envelope::resource, [&](Message& resource) {
      add_attributes(resource, envelope::attributes, settings.resource);
    });
    all.add_message(envelope::by_scope, scope + items);
  });
  return body;
}

// Packs items into requests.
class Packer {
 public:
  explicit Packer(const OtlpSettings& settings)
      : settings_{settings},
        room_{settings.max_request_bytes -
              std::min(in_envelope("", settings).size() + longer_lengths, settings.max_request_bytes)} {}

  bool could_take(const std::string& item) const noexcept { return item.size() <= room_; }

  void add(const std::string& item, std::uint64_t count) {
    if (items_.size() + item.size() > room_) end_request();
    items_ += item;
    count_ += count;
  }

  std::vector<OtlpRequest> requests() && {
    end_request();
    return std::move(requests_);
  }

 private:
  static constexpr std::size_t longer_lengths = 8;  // what the two lengths in a full envelope can take more

  void end_request() {
    if (count_ != 0) requests_.push_back({in_envelope(items_, settings_), std::exchange(count_, 0)});
    items_.clear();
  }

  const OtlpSettings& settings_;
  const std::size_t room_;
  std::string items_;
  std::uint64_t count_ = 0;
  std::vector<OtlpRequest> requests_;
};

// Each step down in scale joins pairs of buckets.
void add_buckets(Message& message, const Sketch& sketch) {
  const std::array sides{std::pair{histogram::positive, sketch.buckets(Sketch::positive)},
                         std::pair{histogram::negative, sketch.buckets(Sketch::negative)}};
  int steps = 0;
  for (const auto& [field, buckets] : sides) {
    while (!buckets.empty() &&
           (buckets.back().index >> steps) - (buckets.front().index >> steps) >= most_buckets)
      ++steps;
  }
  message.add_sint32(histogram::scale, Sketch::scale - steps);
  message.add_fixed64(histogram::zeros, sketch.zeros());
  for (const auto& [field, buckets] : sides) {
    if (buckets.empty()) continue;
    const int offset = buckets.front().index >> steps;
    std::vector<std::uint64_t> counts(static_cast<std::size_t>((buckets.back().index >> steps) - offset) + 1);
    for (const Sketch::Bucket& bucket : buckets)
      counts[static_cast<std::size_t>((bucket.index >> steps) - offset)] += bucket.count;
    Message side{message, field};
    side.add_sint32(histogram::offset, offset);
    side.add_packed_uint64(histogram::counts, counts.begin(), counts.end());
  }
}

class MetricsWriter {
 public:
  MetricsWriter(const OtlpSettings& settings, Time start, Time now)
      : is_delta_{settings.is_delta}, start_{start}, now_{now}, packer_{settings} {}

  void add(const MetricFamily& family) {
    const Heading heading{"ringtap." + family.name, family.help, "",
                          family.is_counter() ? metric::sum : metric::gauge};
    add_metric(heading, std::span{family.points}, [&](Message& message, const MetricFamily::Point& each) {
      add_attributes(message, point::attributes, each.labels);
      if (family.is_counter()) {
        message.add_sfixed64(point::as_int, static_cast<std::int64_t>(each.value));
      } else {
        message.add_double(point::as_double, each.value);
      }
    });
  }

  void add(const std::string& name, const std::string& unit, std::span<const Exported> all) {
    if (unit != "s") {
      add_metric({name, "", unit_of(unit), metric::gauge}, all, [](Message& message, const Exported& each) {
        add_attributes(message, point::attributes, each.attributes);
        message.add_double(point::as_double, each.series->latest);
      });
    }
    const Heading heading{unit == "s" ? name : name + ".samples", "", unit_of(unit),
                          metric::exponential_histogram};
    std::vector<Exported> counted{all.begin(), all.end()};
    if (is_delta_)
      std::erase_if(counted, [](const Exported& each) { return each.series->moments.count == 0; });
    add_metric(heading, std::span<const Exported>{counted}, [&](Message& message, const Exported& each) {
      const simd::Moments& moments = each.series->moments;
      add_attributes(message, histogram::attributes, each.attributes);
      message.add_fixed64(histogram::count, moments.count);
      if (moments.min >= 0) message.add_double(histogram::sum, each.series->sum());  // it must never fall
      add_buckets(message, each.series->sketch);
      if (moments.count == 0 || is_delta_) return;
      message.add_double(histogram::min, moments.min);
      message.add_double(histogram::max, moments.max);
    });
  }

  std::vector<OtlpRequest> requests() && { return std::move(packer_).requests(); }

 private:
  struct Heading {
    std::string name;
    std::string description;
    std::string unit;
    FieldNumber kind;
  };

  template <class Point, class Fill>
  void add_metric(const Heading& heading, std::span<const Point> points, Fill fill) {
    for (std::size_t most = points_per_metric; !points.empty();) {
      const std::span<const Point> some = points.first(std::min(points.size(), most));
      std::string item;
      Message scope{item};
      add_message(scope, envelope::items,
                  [&](Message& message) { add_points(message, heading, some, fill); });
      if (some.size() > 1 && !packer_.could_take(item)) {
        most = some.size() / 2;
      } else {
        packer_.add(item, some.size());
        points = points.subspan(some.size());
      }
    }
  }

  template <class Point, class Fill>
  void add_points(Message& message, const Heading& heading, std::span<const Point> points, Fill fill) const {
    add_text(message, metric::name, heading.name);
    add_text(message, metric::description, heading.description);
    add_text(message, metric::unit, heading.unit);
    Message data{message, heading.kind};
    if (heading.kind != metric::gauge)
      data.add_enum(metric::temporality, is_delta_ ? metric::delta : metric::cumulative);
    if (heading.kind == metric::sum) data.add_bool(metric::is_monotonic, true);
    for (const Point& each : points) {
      Message one{data, metric::points};
      one.add_fixed64(point::start, nanoseconds_of(start_));
      one.add_fixed64(point::time, nanoseconds_of(now_));
      fill(one, each);
    }
  }

  const bool is_delta_;
  const Time start_;
  const Time now_;
  Packer packer_;
};

void add_record(Message& message, const Anomaly& anomaly, Time now) {
  message.add_fixed64(record::time, nanoseconds_of(anomaly.time.value_or(now)));
  message.add_fixed64(record::observed, nanoseconds_of(now));
  message.add_enum(record::severity, severity_numbers[static_cast<std::size_t>(anomaly.severity)]);
  add_text(message, record::severity_text, to_string(anomaly.severity));
  add_text(message, record::event_name, "ringtap.anomaly");
  add_message(message, record::body, [&](Message& body) { add_text(body, any::text, anomaly.message); });
  const auto add = [&](const std::string& key, const auto& value) {
    add_attribute(message, record::attributes, "ringtap." + key, value);
  };
  add("series", anomaly.series);
  for (const auto& [key, value] : anomaly.labels) add("label." + key, value);
  add("kind", to_string(anomaly.kind));
  add("row", anomaly.row);
  if (anomaly.step) add("step", *anomaly.step);
  add("value", anomaly.value);
  if (!std::isnan(anomaly.expected.low)) add("expected.low", anomaly.expected.low);
  if (!std::isnan(anomaly.expected.high)) add("expected.high", anomaly.expected.high);
  add("confidence", anomaly.confidence);
}

}  // namespace

std::vector<OtlpRequest> metrics_requests(const render::MetricSet& metrics, const OtlpSettings& settings,
                                          Time start, Time now) {
  MetricsWriter writer{settings, start, now};
  for (const MetricFamily& family : metrics.families) writer.add(family);
  std::map<std::pair<std::string, std::string>, std::vector<Exported>> families;  // by name and unit
  for (const SeriesMetric& series : metrics.series) {
    auto [name, exported] = export_of(series, settings);
    families[{std::move(name), series.unit}].push_back(std::move(exported));
  }
  for (const auto& [key, all] : families) writer.add(key.first, key.second, all);
  return std::move(writer).requests();
}

std::vector<OtlpRequest> logs_requests(std::span<const Anomaly> anomalies, const OtlpSettings& settings,
                                       Time now) {
  Packer packer{settings};
  for (const Anomaly& anomaly : anomalies) {
    std::string item;
    Message scope{item};
    add_message(scope, envelope::items, [&](Message& message) { add_record(message, anomaly, now); });
    packer.add(item, 1);
  }
  return std::move(packer).requests();
}

PartialSuccess partial_success_in(const std::string& reply) try {
  using protozero::pbf_wire_type;
  using protozero::tag_and_type;
  constexpr FieldNumber partial_success = 1, rejected = 1, error_message = 2;
  PartialSuccess found;
  protozero::pbf_reader response{reply};
  if (!response.next(partial_success, pbf_wire_type::length_delimited)) return found;
  for (protozero::pbf_reader part = response.get_message(); part.next();) {
    switch (part.tag_and_type()) {
      case tag_and_type(rejected, pbf_wire_type::varint): found.rejected = part.get_int64(); break;
      case tag_and_type(error_message, pbf_wire_type::length_delimited):
        found.message = part.get_string();
        break;
      default: part.skip();
    }
  }
  return found;
} catch (const protozero::exception&) {
  return {};
}

}  // namespace ringtap::sinks
