#include "sinks/prometheus/encoding.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace ringtap::sinks {
namespace {

using pipeline::PackedSketch;
using pipeline::SeriesMetric;
using render::MetricFamily;
using render::MetricSet;
using SharedKey = std::shared_ptr<const core::SeriesKey>;

// Every value is one field, and they come in a fixed order.
class Encoder {
 public:
  explicit Encoder(std::string& out) : writer_{out} {}

  void operator()(const std::string& text) { writer_.add_bytes(1, text); }
  void operator()(double number) { writer_.add_double(1, number); }
  template <class Whole>
  requires std::is_integral_v<Whole> || std::is_enum_v<Whole>
  void operator()(Whole number) { writer_.add_sint64(1, static_cast<std::int64_t>(number)); }

  void operator()(const Labels& labels) {
    (*this)(labels.size());
    for (const auto& [key, value] : labels) {
      (*this)(key);
      (*this)(value);
    }
  }

  void operator()(const SharedKey& key) {
    (*this)(key->name);
    (*this)(key->labels);
  }

  void operator()(const PackedSketch& sketch) { (*this)(sketch.bytes()); }

  template <class Item>
  void list(const std::vector<Item>& items);

 private:
  protozero::pbf_writer writer_;
};

// Throws protozero::exception.
class Decoder {
 public:
  explicit Decoder(const std::string& bytes) : reader_{bytes} {}

  void operator()(std::string& text) { text = next(protozero::pbf_wire_type::length_delimited).get_bytes(); }
  void operator()(double& number) { number = next(protozero::pbf_wire_type::fixed64).get_double(); }
  template <class Whole>
  requires std::is_integral_v<Whole> || std::is_enum_v<Whole>
  void operator()(Whole& number) {
    number = static_cast<Whole>(next(protozero::pbf_wire_type::varint).get_sint64());
  }

  void operator()(Labels& labels) {
    for (std::size_t left = count(); left != 0; --left) {
      std::string key;
      (*this)(key);
      (*this)(labels[key]);
    }
  }

  void operator()(SharedKey& key) {
    auto made = std::make_shared<core::SeriesKey>();
    (*this)(made->name);
    (*this)(made->labels);
    key = std::move(made);
  }

  void operator()(PackedSketch& sketch) {
    std::string bytes;
    (*this)(bytes);
    std::optional<PackedSketch> whole = PackedSketch::from_bytes(std::move(bytes));
    if (!whole) throw protozero::end_of_buffer_exception{};
    sketch = *std::move(whole);
  }

  template <class Item>
  void list(std::vector<Item>& items);

 private:
  protozero::pbf_reader& next(protozero::pbf_wire_type type) {
    if (!reader_.next() || reader_.wire_type() != type) throw protozero::end_of_buffer_exception{};
    return reader_;
  }

  std::size_t count() {
    std::size_t number = 0;
    (*this)(number);
    return number;
  }

  protozero::pbf_reader reader_;
};

// The one description of the layout, for either direction.
template <class Coder, class Item>
void transfer(Coder& coder, Item& item) {
  using Plain = std::remove_const_t<Item>;
  const auto each = [&](auto&... values) { (coder(values), ...); };
  if constexpr (std::is_same_v<Plain, MetricSet>) {
    coder.list(item.families);
    coder.list(item.series);
    coder.list(item.exemplars);
  } else if constexpr (std::is_same_v<Plain, MetricFamily>) {
    each(item.name, item.help, item.kind);
    coder.list(item.points);
  } else if constexpr (std::is_same_v<Plain, MetricFamily::Point>) {
    each(item.labels, item.value);
  } else if constexpr (std::is_same_v<Plain, SeriesMetric>) {
    auto& [count, origin, offset, squares, min, max] = item.moments;
    each(item.key, item.unit, item.preset, item.latest, item.latest_time, item.nonfinite, item.is_increment);
    each(count, origin, offset, squares, min, max, item.sketch);
  } else if constexpr (std::is_same_v<Plain, analysis::Exemplar>) {
    each(item.series.name, item.series.labels, item.request_id, item.value, item.time);
  } else {
    each(item);
  }
}

template <class Item>
void Encoder::list(const std::vector<Item>& items) {
  (*this)(items.size());
  for (const Item& item : items) transfer(*this, item);
}

template <class Item>
void Decoder::list(std::vector<Item>& items) {
  for (std::size_t left = count(); left != 0; --left) transfer(*this, items.emplace_back());
}

}  // namespace

std::string encode(const MetricSet& metrics, const std::vector<Siblings::Id>& taken_in) {
  constexpr std::size_t usual_bytes = 256;  // of a series, beside its sketch
  std::size_t size = 0;
  for (const SeriesMetric& series : metrics.series) size += usual_bytes + series.sketch.bytes().size();
  std::string bytes;
  bytes.reserve(size);
  Encoder encoder{bytes};
  transfer(encoder, metrics);
  encoder.list(taken_in);
  return bytes;
}

MetricSet decode(const std::string& bytes, std::vector<Siblings::Id>* taken_in) try {
  MetricSet metrics;
  if (bytes.empty()) return metrics;
  Decoder decoder{bytes};
  transfer(decoder, metrics);
  if (taken_in != nullptr) decoder.list(*taken_in);
  return metrics;
} catch (const protozero::exception&) {
  return {};
}

}  // namespace ringtap::sinks
