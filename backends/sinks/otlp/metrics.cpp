#include "sinks/otlp/metrics.hpp"

#include <algorithm>
#include <span>
#include <tuple>

namespace ringtap::sinks {
namespace {

using analysis::Sketch;
using pipeline::SeriesMetric;
using render::add_text;
using render::FieldNumber;
using render::Message;
using render::MetricFamily;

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
constexpr FieldNumber exemplars = 11, min = 12, max = 13, offset = 1, counts = 2;
}  // namespace histogram
namespace exemplar {
constexpr FieldNumber time = 2, as_double = 3, span_id = 4, trace_id = 5, attributes = 7;
}

constexpr std::size_t points_per_metric = 64;  // then it is repeated, so that a request can end there
constexpr int most_buckets = 640;              // of each sign: ten octaves keep the sketch's own scale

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
  Labels attributes = series.key->labels;
  const auto* known = std::ranges::find(gen_ai_names, series.key->name, &GenAiName::series);
  if (known == gen_ai_names.end()) return {series.key->name, {&series, std::move(attributes)}};
  if (auto model = attributes.extract("model")) attributes.emplace("gen_ai.request.model", model.mapped());
  attributes.emplace("gen_ai.operation.name", settings.gen_ai_operation);
  attributes.emplace("gen_ai.provider.name", settings.gen_ai_provider);
  if (known->error_type != nullptr) attributes.emplace("error.type", known->error_type);
  return {known->metric, {&series, std::move(attributes)}};
}

// In UCUM, where what is only counted stands in braces.
std::string unit_of(const std::string& unit) {
  static constexpr std::array<std::string_view, 10> symbols{"",   "1/s", "s", "ms", "us",
                                                            "ns", "min", "h", "%",  "W"};
  if (unit == "bytes") return "By";
  if (unit == "ratio") return "1";
  return std::ranges::count(symbols, unit) != 0 ? unit : '{' + unit + '}';
}

void add_exemplar(Message& point, const analysis::Exemplar& request) {
  Message message{point, histogram::exemplars};
  message.add_fixed64(exemplar::time, static_cast<std::uint64_t>(request.time));
  message.add_double(exemplar::as_double, request.value);
  add_attribute(message, exemplar::attributes, request_id_attribute, request.request_id);
  if (const auto context = render::trace_context_of(request.request_id))
    add_trace_ids(message, exemplar::trace_id, exemplar::span_id, *context);
}

// Each step down in scale joins pairs of buckets.
void add_buckets(Message& message, const pipeline::PackedSketch& sketch) {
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
  MetricsWriter(const OtlpSettings& settings, Time start, Time now, render::ExemplarsBySeries exemplars)
      : is_delta_{settings.is_delta},
        start_{start},
        now_{now},
        exemplars_{std::move(exemplars)},
        packer_{settings} {}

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

  // They are all counters, or none is.
  void add(const std::string& name, const std::string& unit, std::span<const Exported> all) {
    if (all.front().series->is_counter()) {
      return add_metric({name, "", unit_of(unit), metric::sum}, all,
                        [](Message& message, const Exported& each) {
                          add_attributes(message, point::attributes, each.attributes);
                          message.add_double(point::as_double, render::steady_sum(*each.series));
                        });
    }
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
      if (const auto found = exemplars_.find(*each.series->key); found != exemplars_.end()) {
        for (const analysis::Exemplar* request : found->second) add_exemplar(message, *request);
      }
      if (moments.count == 0 || is_delta_) return;
      message.add_double(histogram::min, moments.min);
      message.add_double(histogram::max, moments.max);
    });
  }

  std::vector<OtlpRequest> requests() && { return packer_.take(); }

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
      const std::string item =
          Packer::item([&](Message& message) { add_points(message, heading, some, fill); });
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
  const render::ExemplarsBySeries exemplars_;
  Packer packer_;
};

}  // namespace

std::vector<OtlpRequest> metrics_requests(const render::MetricSet& metrics, const OtlpSettings& settings,
                                          Time start, Time now) {
  MetricsWriter writer{settings, start, now, render::exemplars_by_series(metrics)};
  for (const MetricFamily& family : metrics.families) writer.add(family);
  std::map<std::tuple<std::string, std::string, bool>, std::vector<Exported>> families;
  for (const SeriesMetric& series : metrics.series) {
    auto [name, exported] = export_of(series, settings);
    families[{std::move(name), series.unit, series.is_counter()}].push_back(std::move(exported));
  }
  for (const auto& [key, all] : families) writer.add(std::get<0>(key), std::get<1>(key), all);
  return std::move(writer).requests();
}

}  // namespace ringtap::sinks
