// Writing a scrape as protobuf, the one format that has native histograms. The field numbers are those of
// metrics.proto in prometheus/client_model.
#include "render/protobuf.hpp"

#include <algorithm>

#include <protozero/varint.hpp>

#include "sinks/prometheus/exposition.hpp"

namespace ringtap::sinks {
namespace {

using analysis::Sketch;
using render::FieldNumber;
using render::Message;

namespace family_field {
constexpr FieldNumber name = 1, help = 2, type = 3, metrics = 4;
}
namespace metric_field {
constexpr FieldNumber labels = 1, value = 1, count = 1, sum = 2;
}
namespace label_field {
constexpr FieldNumber name = 1, value = 2;
}
namespace histogram_field {
constexpr FieldNumber buckets = 3, schema = 5, zero_threshold = 6, zeros = 7, exemplars = 16;
constexpr FieldNumber negative_spans = 9, negative_deltas = 10, positive_spans = 12, positive_deltas = 13;
constexpr FieldNumber span_offset = 1, span_length = 2;
}  // namespace histogram_field
namespace bucket_field {
constexpr FieldNumber count = 1, bound = 2, exemplar = 3;
}
namespace exemplar_field {
constexpr FieldNumber labels = 1, value = 2, time = 3, seconds = 1, nanoseconds = 2;
}

struct WireType {
  int number;
  FieldNumber field;  // of a metric
};

// By Exposition::Type.
constexpr std::array<WireType, 4> wire_types{{{0, 3}, {1, 2}, {2, 4}, {4, 7}}};

// Prometheus stores each bucket that is in use, at each scrape. Five full octaves keep the sketch's own
// scale.
constexpr std::size_t most_native_buckets = 320;

// Prometheus's usual scrape interval.
constexpr std::chrono::nanoseconds recent_exemplars = std::chrono::seconds{15};

void add_labels(Message& message, FieldNumber field, const Labels& labels) {
  for (const auto& [name, value] : labels) {
    Message pair{message, field};
    pair.add_string(label_field::name, name);
    pair.add_string(label_field::value, value);
  }
}

void add_exemplar(Message& message, FieldNumber field, const Exposition::Exemplar& exemplar) {
  constexpr std::int64_t second = 1'000'000'000;
  Message inner{message, field};
  add_labels(inner, exemplar_field::labels, exemplar.labels);
  inner.add_double(exemplar_field::value, exemplar.value);
  Message time{inner, exemplar_field::time};
  time.add_int64(exemplar_field::seconds, exemplar.time / second);
  time.add_int64(exemplar_field::nanoseconds, exemplar.time % second);
}

// Null if there is none. From scrape to scrape its time only rises, as Prometheus requires.
const Exposition::Exemplar* slowest_recent(const std::vector<Exposition::Exemplar>& exemplars) {
  const Exposition::Exemplar* slowest = nullptr;
  for (const Exposition::Exemplar& each : exemplars) {
    const bool is_recent = exemplars.back().time - each.time <= recent_exemplars.count();
    if (is_recent && (slowest == nullptr || each.value >= slowest->value)) slowest = &each;
  }
  return slowest;
}

// Prometheus 2.42 looks for a native histogram's exemplar in these buckets, and takes only the first that it
// finds. So they have one, which is the most telling.
void add_classic_buckets(Message& message, const Exposition::Metric& metric,
                         const Exposition::Bounds& bounds) {
  const std::vector<std::uint64_t> counts = cumulative_counts(*metric.sketch, bounds);
  const Exposition::Exemplar* const exemplar = slowest_recent(metric.exemplars);
  const std::size_t with_exemplar = exemplar != nullptr ? bucket_of(exemplar->value, bounds) : 0;
  for (std::size_t i = 0; i != bounds.size(); ++i) {
    Message bucket{message, histogram_field::buckets};
    bucket.add_uint64(bucket_field::count, counts[i]);
    bucket.add_double(bucket_field::bound, bounds[i].value);
    if (exemplar != nullptr && i == with_exemplar) add_exemplar(bucket, bucket_field::exemplar, *exemplar);
  }
}

// One step down in scale.
std::vector<Sketch::Bucket> joined_in_pairs(const std::vector<Sketch::Bucket>& buckets) {
  std::vector<Sketch::Bucket> joined;
  for (const Sketch::Bucket& bucket : buckets) {
    if (joined.empty() || joined.back().index != bucket.index >> 1) joined.push_back({bucket.index >> 1, 0});
    joined.back().count += bucket.count;
  }
  return joined;
}

// A span is a run of neighbouring buckets, and its offset is the gap before it. A count is given as its
// change from the bucket before. Prometheus numbers a bucket by its upper end, and the sketch by its lower
// one.
void add_native_side(Message& message, FieldNumber spans, FieldNumber deltas,
                     const std::vector<Sketch::Bucket>& buckets) {
  const auto have_gap = [](Sketch::Bucket one, Sketch::Bucket next) { return next.index != one.index + 1; };
  int end_of_previous = 0;
  for (auto first = buckets.begin(); first != buckets.end();) {
    const auto last = std::min(std::adjacent_find(first, buckets.end(), have_gap), buckets.end() - 1);
    Message span{message, spans};
    span.add_sint32(histogram_field::span_offset, first->index + 1 - end_of_previous);
    span.add_uint32(histogram_field::span_length, static_cast<std::uint32_t>(last - first + 1));
    end_of_previous = last->index + 2;
    first = last + 1;
  }
  protozero::packed_field_sint64 changes{message, deltas};
  for (std::uint64_t previous = 0; const Sketch::Bucket& bucket : buckets)
    changes.add_element(static_cast<std::int64_t>(bucket.count - std::exchange(previous, bucket.count)));
}

// Buckets only fill, so the schema only falls. Prometheus would take a rise for a reset.
void add_native_buckets(Message& message, const Sketch& sketch) {
  std::vector<Sketch::Bucket> positive = sketch.buckets(Sketch::positive);
  std::vector<Sketch::Bucket> negative = sketch.buckets(Sketch::negative);
  int schema = Sketch::scale;
  for (; positive.size() + negative.size() > most_native_buckets; --schema) {
    positive = joined_in_pairs(positive);
    negative = joined_in_pairs(negative);
  }
  message.add_sint32(histogram_field::schema, schema);
  // One over 0 also marks an empty histogram as native.
  message.add_double(histogram_field::zero_threshold, std::numeric_limits<double>::min());
  message.add_uint64(histogram_field::zeros, sketch.zeros());
  add_native_side(message, histogram_field::negative_spans, histogram_field::negative_deltas, negative);
  add_native_side(message, histogram_field::positive_spans, histogram_field::positive_deltas, positive);
}

void add_metric(Message& message, const Exposition::Family& family, const Exposition::Metric& metric) {
  add_labels(message, metric_field::labels, metric.labels);
  Message data{message, wire_types[static_cast<std::size_t>(family.type)].field};
  if (family.type == Exposition::Type::counter || family.type == Exposition::Type::gauge)
    return data.add_double(metric_field::value, metric.value);
  data.add_uint64(metric_field::count, metric.count);
  data.add_double(metric_field::sum, metric.value);
  if (!family.bounds) return;
  add_classic_buckets(data, metric, *family.bounds);
  add_native_buckets(data, *metric.sketch);
  for (const Exposition::Exemplar& exemplar : metric.exemplars)
    add_exemplar(data, histogram_field::exemplars, exemplar);
}

}  // namespace

// Each family is a message, after its length.
std::string to_protobuf(const Exposition& exposition) {
  std::string out;
  for (const Exposition::Family& family : exposition.families) {
    std::string bytes;
    Message message{bytes};
    message.add_string(family_field::name, family.name);
    message.add_string(family_field::help, family.help);
    message.add_enum(family_field::type, wire_types[static_cast<std::size_t>(family.type)].number);
    for (const Exposition::Metric& metric : family.metrics)
      render::add_message(message, family_field::metrics,
                          [&](Message& inner) { add_metric(inner, family, metric); });
    protozero::add_varint_to_buffer(&out, bytes.size());
    out += bytes;
  }
  return out;
}

}  // namespace ringtap::sinks
