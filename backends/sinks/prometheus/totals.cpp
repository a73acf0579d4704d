#include "sinks/prometheus/totals.hpp"

#include <algorithm>
#include <unordered_map>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "core/diagnostics.hpp"

namespace ringtap::sinks {
namespace {

using analysis::Sketch;
using pipeline::SeriesMetric;
using render::MetricFamily;
using render::MetricSet;

// Only this build reads what it writes. So every value is one field, and they come in a fixed order.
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

  void operator()(const Sketch& sketch) {
    (*this)(sketch.zeros());
    for (const Sketch::Sign sign : {Sketch::positive, Sketch::negative}) list(sketch.buckets(sign));
  }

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

  void operator()(Sketch& sketch) {
    sketch.add_zeros(count());
    for (const Sketch::Sign sign : {Sketch::positive, Sketch::negative}) {
      std::vector<Sketch::Bucket> buckets;
      list(buckets);
      for (const Sketch::Bucket& bucket : buckets) sketch.add(sign, bucket);
    }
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
  } else if constexpr (std::is_same_v<Plain, MetricFamily>) {
    each(item.name, item.help, item.kind);
    coder.list(item.points);
  } else if constexpr (std::is_same_v<Plain, MetricFamily::Point>) {
    each(item.labels, item.value);
  } else if constexpr (std::is_same_v<Plain, SeriesMetric>) {
    auto& [count, origin, offset, squares, min, max] = item.moments;
    each(item.key.name, item.key.labels, item.unit, item.preset, item.latest, item.latest_time,
         item.nonfinite);
    each(count, origin, offset, squares, min, max, item.sketch);
  } else if constexpr (std::is_same_v<Plain, Sketch::Bucket>) {
    each(item.index, item.count);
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

// Empty for a sibling that has shared nothing yet. The retired also name those that they took in last.
MetricSet decode(const std::string& bytes, std::vector<Siblings::Id>* taken_in = nullptr) try {
  MetricSet metrics;
  Decoder decoder{bytes};
  if (!bytes.empty()) transfer(decoder, metrics);
  if (!bytes.empty() && taken_in != nullptr) decoder.list(*taken_in);
  return metrics;
} catch (const protozero::exception&) {
  return {};
}

// Names and series keep the order in which they first came.
class Sum {
 public:
  void add(MetricSet metrics, bool is_alive) {
    for (const MetricFamily& family : metrics.families) add(family, is_alive);
    for (SeriesMetric& series : metrics.series) add(std::move(series));
  }

  MetricSet take() && { return std::move(sum_); }

 private:
  void add(const MetricFamily& family, bool is_alive) {
    const auto [place, is_new] = families_.try_emplace(family.name, sum_.families.size());
    if (is_new) sum_.families.push_back({family.name, family.help, family.kind, {}});
    std::vector<MetricFamily::Point>& points = sum_.families[place->second].points;
    for (const MetricFamily::Point& point : family.points) {
      const auto [at, is_first] = points_.try_emplace({place->second, point.labels}, points.size());
      if (is_first) points.push_back({point.labels, 0});
      double& value = points[at->second].value;
      if (family.kind == MetricFamily::Kind::peak) {
        value = std::max(value, point.value);
      } else if (family.is_counter() || is_alive) {
        value += point.value;
      }
    }
  }

  void add(SeriesMetric series) {
    const auto [place, is_new] = series_.try_emplace(series.key, sum_.series.size());
    if (is_new) return sum_.series.push_back(std::move(series));
    SeriesMetric& all = sum_.series[place->second];
    if (series.latest_time > all.latest_time) {
      all.latest = series.latest;
      all.latest_time = series.latest_time;
    }
    all.nonfinite += series.nonfinite;
    all.moments.merge(series.moments);
    all.sketch.merge(series.sketch);
  }

  MetricSet sum_;
  std::map<std::string, std::size_t> families_;
  std::map<std::pair<std::size_t, Labels>, std::size_t> points_;
  std::unordered_map<core::SeriesKey, std::size_t, core::SeriesKeyHash> series_;
};

// Each worker may have had names of its own, and they must not add up for ever.
void cut_to_size(MetricSet& retired, std::size_t max_series) {
  static std::atomic<bool> has_warned{false};
  if (retired.series.size() > max_series && !has_warned.exchange(true))
    core::warn(
        "workers that have ended had more series than Options::max_series; /metrics forgets the further "
        "ones");
  retired.series.resize(std::min(retired.series.size(), max_series));
  constexpr std::size_t fixed_points = 4096;  // of events, and of kinds of anomalies
  for (MetricFamily& family : retired.families)
    family.points.resize(std::min(family.points.size(), max_series + fixed_points));
}

// The totals of all of `others` that have ended. In its turn, it also stores them and removes their files.
MetricSet total_of_ended(const Siblings& siblings, const std::vector<Siblings::Other>& others, bool has_turn,
                         std::size_t max_series) {
  std::vector<Siblings::Id> counted;  // already: whoever retired them died before it had removed them
  Sum sum;
  sum.add(decode(siblings.read_retired(), &counted), false);
  std::vector<Siblings::Id> ended;
  for (const auto& [id, is_alive] : others) {
    if (is_alive) continue;
    ended.push_back(id);
    if (std::ranges::count(counted, id) == 0) sum.add(decode(siblings.read(id)), false);
  }
  MetricSet retired = std::move(sum).take();
  if (!has_turn || ended.empty()) return retired;
  cut_to_size(retired, max_series);
  try {
    std::string bytes = encode(retired);
    Encoder{bytes}.list(ended);
    siblings.write_retired(bytes);
    for (const Siblings::Id id : ended) siblings.remove(id);
  } catch (const std::system_error&) {  // no room: they keep their own files
  }
  return retired;
}

}  // namespace

std::string encode(const MetricSet& metrics) {
  std::string bytes;
  Encoder encoder{bytes};
  transfer(encoder, metrics);
  return bytes;
}

MetricSet add_siblings(MetricSet own, const Siblings& siblings, std::size_t max_series) {
  const Siblings::Turn turn = siblings.take_turn();
  const std::vector<Siblings::Other> others = siblings.others();
  Sum sum;
  sum.add(total_of_ended(siblings, others, turn != nullptr, max_series), false);
  for (const auto& [id, is_alive] : others) {
    if (id > siblings.id()) sum.add(std::exchange(own, {}), true);
    if (is_alive) sum.add(decode(siblings.read(id)), true);
  }
  sum.add(std::move(own), true);
  return std::move(sum).take();
}

void retire_the_ended(const Siblings& siblings, std::size_t max_series) {
  const Siblings::Turn turn = siblings.take_turn();
  const std::vector<Siblings::Other> others = siblings.others();
  if (turn && !std::ranges::all_of(others, &Siblings::Other::is_alive))
    total_of_ended(siblings, others, true, max_series);
}

}  // namespace ringtap::sinks
