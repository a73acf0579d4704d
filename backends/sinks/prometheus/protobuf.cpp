// Writing a scrape as protobuf, the one format that has native histograms. The field numbers are those of
// metrics.proto in prometheus/client_model.
#include "render/protobuf.hpp"

#include <algorithm>

#include <protozero/varint.hpp>

#include "sinks/prometheus/bucket_writer.hpp"
#include "sinks/prometheus/exposition.hpp"

namespace ringtap::sinks {
namespace {

using analysis::Sketch;
using pipeline::PackedSketch;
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

// What comes before the bytes of a nested message.
void add_heading(std::string& out, FieldNumber field, std::size_t bytes) {
  out += tag_of(field, protozero::pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&out, bytes);
}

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
void add_classic_buckets(std::string& out, const Exposition::Metric& metric,
                         const Exposition::Bounds& bounds) {
  const std::vector<std::uint64_t> counts = cumulative_counts(*metric.sketch, bounds);
  const auto add_plain = [&](std::size_t first, std::size_t end) {
    BucketWriter writer{out, end - first};
    for (std::size_t i = first; i != end; ++i) {
      writer.add_message(histogram_field::buckets, [&] {
        writer.add_varint(bucket_field::count, counts[i]);
        writer.add_double(bucket_field::bound, bounds[i].value);
      });
    }
  };
  const Exposition::Exemplar* const exemplar = slowest_recent(metric.exemplars);
  if (exemplar == nullptr) return add_plain(0, bounds.size());
  const std::size_t with_exemplar = bucket_of(exemplar->value, bounds);
  add_plain(0, with_exemplar);
  Message histogram{out};
  render::add_message(histogram, histogram_field::buckets, [&](Message& bucket) {
    bucket.add_uint64(bucket_field::count, counts[with_exemplar]);
    bucket.add_double(bucket_field::bound, bounds[with_exemplar].value);
    add_exemplar(bucket, bucket_field::exemplar, *exemplar);
  });
  add_plain(with_exemplar + 1, bounds.size());
}

// One step down in scale.
void join_in_pairs(std::vector<Sketch::Bucket>& buckets) {
  std::size_t joined = 0;
  for (const Sketch::Bucket bucket : buckets) {
    if (joined == 0 || buckets[joined - 1].index != bucket.index >> 1)
      buckets[joined++] = {bucket.index >> 1, 0};
    buckets[joined - 1].count += bucket.count;
  }
  buckets.resize(joined);
}

// A span is a run of neighbouring buckets, and its offset is the gap before it. A count is given as its
// change from the bucket before. Prometheus numbers a bucket by its upper end, and the sketch by its lower
// one.
void add_native_side(std::string& out, FieldNumber spans, FieldNumber deltas,
                     const std::vector<Sketch::Bucket>& buckets) {
  if (buckets.empty()) return;
  // Found with no branch, as it is chance which of a tail's buckets are empty.
  std::array<std::uint32_t, most_native_buckets + 1> starts;
  std::size_t count = 1;
  starts[0] = 0;
  for (std::uint32_t i = 1; i != buckets.size(); ++i) {
    starts[count] = i;
    count += buckets[i].index != buckets[i - 1].index + 1 ? 1U : 0U;
  }
  starts[count] = static_cast<std::uint32_t>(buckets.size());
  {
    BucketWriter writer{out, count};
    for (std::size_t span = 0; span != count; ++span) {
      const std::uint32_t first = starts[span];
      const int end_of_previous = span == 0 ? 0 : buckets[first - 1].index + 2;
      writer.add_message(spans, [&] {
        writer.add_varint(histogram_field::span_offset,
                          protozero::encode_zigzag32(buckets[first].index + 1 - end_of_previous));
        writer.add_varint(histogram_field::span_length, starts[span + 1] - first);
      });
    }
  }
  std::array<char, most_native_buckets * protozero::max_varint_length> changes;
  char* end = changes.data();
  for (std::uint64_t previous = 0; const Sketch::Bucket& bucket : buckets) {
    const auto change = static_cast<std::int64_t>(bucket.count - std::exchange(previous, bucket.count));
    end += protozero::add_varint_to_buffer(end, protozero::encode_zigzag64(change));
  }
  Message{out}.add_bytes(deltas, changes.data(), static_cast<std::size_t>(end - changes.data()));
}

// Buckets only fill, so the schema only falls. Prometheus would take a rise for a reset.
void add_native_buckets(std::string& out, const PackedSketch& sketch) {
  std::vector<Sketch::Bucket> positive = sketch.buckets(Sketch::positive);
  std::vector<Sketch::Bucket> negative = sketch.buckets(Sketch::negative);
  int schema = Sketch::scale;
  for (; positive.size() + negative.size() > most_native_buckets; --schema) {
    join_in_pairs(positive);
    join_in_pairs(negative);
  }
  Message message{out};
  message.add_sint32(histogram_field::schema, schema);
  // One over 0 also marks an empty histogram as native.
  message.add_double(histogram_field::zero_threshold, std::numeric_limits<double>::min());
  message.add_uint64(histogram_field::zeros, sketch.zeros());
  add_native_side(out, histogram_field::negative_spans, histogram_field::negative_deltas, negative);
  add_native_side(out, histogram_field::positive_spans, histogram_field::positive_deltas, positive);
}

// All of a counter, gauge, summary or histogram, but for classic buckets.
void add_data(std::string& out, const Exposition::Family& family, const Exposition::Metric& metric) {
  Message data{out};
  if (family.type == Exposition::Type::counter || family.type == Exposition::Type::gauge)
    return data.add_double(metric_field::value, metric.value);
  data.add_uint64(metric_field::count, metric.count);
  data.add_double(metric_field::sum, metric.value);
  if (!family.bounds) return;
  add_native_buckets(out, *metric.sketch);
  for (const Exposition::Exemplar& exemplar : metric.exemplars)
    add_exemplar(data, histogram_field::exemplars, exemplar);
}

// Each family is a message, after its length, so all of it must be made before any is sent. But classic
// buckets are most of its bytes, and little of the work. They come last in each metric, and are made twice:
// to be measured, and to be sent.
class ProtobufPage {
 public:
  explicit ProtobufPage(std::shared_ptr<const Exposition> exposition) : exposition_{std::move(exposition)} {}

  // As a net::BodyWriter: one metric.
  bool operator()(std::string& out) {
    if (family_ == exposition_->families.size()) return false;
    const Exposition::Family& family = exposition_->families[family_];
    if (metric_ == 0) begin(out, family);
    out += beginnings_[metric_];
    if (family.bounds) add_classic_buckets(out, family.metrics[metric_], *family.bounds);
    if (++metric_ == family.metrics.size()) {
      metric_ = 0;
      ++family_;
    }
    return true;
  }

 private:
  void begin(std::string& out, const Exposition::Family& family) {
    const WireType type = wire_types[static_cast<std::size_t>(family.type)];
    std::string description;
    Message message{description};
    message.add_string(family_field::name, family.name);
    message.add_string(family_field::help, family.help);
    message.add_enum(family_field::type, type.number);

    std::size_t bytes = description.size();
    std::string classic, data, head, heading;
    beginnings_.clear();
    beginnings_.reserve(family.metrics.size());
    for (const Exposition::Metric& metric : family.metrics) {
      for (std::string* each : {&classic, &data, &head, &heading}) each->clear();
      if (family.bounds) add_classic_buckets(classic, metric, *family.bounds);
      add_data(data, family, metric);
      Message labels{head};
      add_labels(labels, metric_field::labels, *metric.labels);
      add_heading(head, type.field, data.size() + classic.size());
      add_heading(heading, family_field::metrics, head.size() + data.size() + classic.size());
      bytes += beginnings_.emplace_back(heading.append(head).append(data)).size() + classic.size();
    }
    protozero::add_varint_to_buffer(&out, bytes);
    out += description;
  }

  std::shared_ptr<const Exposition> exposition_;
  std::size_t family_ = 0;
  std::size_t metric_ = 0;
  std::vector<std::string> beginnings_;  // of that family's metrics: all but their classic buckets
};

}  // namespace

net::BodyWriter to_protobuf(std::shared_ptr<const Exposition> exposition) {
  return ProtobufPage{std::move(exposition)};
}

}  // namespace ringtap::sinks
