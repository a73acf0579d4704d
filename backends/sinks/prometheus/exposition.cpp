#include "sinks/prometheus/exposition.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>
#include <unordered_set>

#include <boost/crc.hpp>

#include "analysis/series_names.hpp"
#include "config/properties.hpp"
#include "core/text.hpp"
#include "render/trace_context.hpp"

namespace ringtap::sinks {
namespace {

using pipeline::is_timing;
using pipeline::SeriesMetric;
using render::MetricFamily;

// The ends of a histogram, as powers of two. They depend on nothing but a series' name and unit, so every
// process has the same bounds.
struct Octaves {
  int low;
  int high;
};

constexpr Octaves in_seconds{-20, 10};   // a microsecond to 17 minutes
constexpr Octaves in_any_unit{-16, 24};  // seconds, milliseconds or microseconds

Exposition::Bounds bounds_between(Octaves ends, int per_octave) {
  Exposition::Bounds bounds;
  for (int bound = ends.low * per_octave; bound <= ends.high * per_octave; ++bound) {
    // Six digits, so that the label does not depend on the last bit of a machine's exp2().
    double value = std::exp2(static_cast<double>(bound) / per_octave);
    std::array<char, 32> digits;
    char* const end = std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, 6).ptr;
    std::from_chars(digits.begin(), end, value);
    bounds.push_back({bound * (simd::buckets_per_octave / per_octave), value, {digits.data(), end}});
  }
  bounds.push_back({std::numeric_limits<int>::max(), std::numeric_limits<double>::infinity(), "+Inf"});
  return bounds;
}

// Prometheus gives these a meaning.
constexpr std::array reserved_endings{"_total", "_count", "_sum", "_bucket", "_created", "_samples"};

std::string identifier(std::string_view text) {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
  };
  std::string out{text};
  std::ranges::replace_if(out, std::not_fn(is_allowed), '_');
  return out;
}

std::string label_name(std::string_view text) {
  const std::string name = identifier(text);
  const bool is_allowed = !name.empty() && (name[0] < '0' || name[0] > '9') && !name.starts_with("__") &&
                          name != "le" && name != "quantile";
  return is_allowed ? name : "label_" + name;
}

// The id is cut to fit OpenMetrics' limit on all names and values together. That counts characters, of which
// there are no more than bytes.
Labels exemplar_labels(std::string_view request_id) {
  constexpr std::size_t most_characters = 128;
  Labels labels{{"request_id", ""}};
  if (const auto trace = render::trace_context_of(request_id)) labels.emplace("trace_id", trace->trace_id);
  std::size_t room = most_characters;
  for (const auto& [name, value] : labels) room -= name.size() + value.size();
  labels["request_id"] = core::shorten(core::printable(request_id), room);
  return labels;
}

// The series of one name.
using SeriesFamily = std::vector<const SeriesMetric*>;

// In the order of their first series, so that a later one never takes an earlier one's name.
std::vector<SeriesFamily> series_families(const std::vector<SeriesMetric>& all) {
  std::vector<SeriesFamily> families;
  std::map<std::tuple<std::string_view, std::string_view, bool, bool>, std::size_t> places;
  for (const SeriesMetric& series : all) {
    const auto [place, is_new] = places.try_emplace(
        {series.key.name, series.unit, is_timing(series.unit, series.preset), series.is_counter()},
        families.size());
    if (is_new) families.emplace_back();
    families[place->second].push_back(&series);
  }
  return families;
}

class ExpositionBuilder {
 public:
  using Type = Exposition::Type;

  ExpositionBuilder(const render::MetricSet& metrics, int buckets_per_octave)
      : per_octave_{buckets_per_octave}, exemplars_{render::exemplars_by_series(metrics)} {}

  void add(const MetricFamily& family) {
    const std::string name = "ringtap_" + identifier(family.name) + (family.is_counter() ? "_total" : "");
    names_.insert(name);
    if (family.points.empty()) return;
    Exposition::Family& added = begin(name, family.is_counter() ? Type::counter : Type::gauge, family.help);
    label_sets_.clear();
    for (const MetricFamily::Point& point : family.points)
      added.metrics.push_back({labels_of(point.labels), point.value});
  }

  void add(const SeriesFamily& family) {
    const SeriesMetric& first = *family.front();
    const std::string name = first.is_counter() ? counter_name_of(first) : name_of(first);
    label_sets_.clear();
    std::vector<Labels> labels;
    for (const SeriesMetric* series : family) labels.push_back(labels_of(series->key.labels));
    if (first.is_counter()) return add_totals(name, family, std::move(labels));
    if (first.unit == "s") return add_samples(name, family, std::move(labels));

    Exposition::Family& latest = begin(name, Type::gauge, "The latest sample of " + first.key.name);
    for (std::size_t i = 0; i != family.size(); ++i) latest.metrics.push_back({labels[i], family[i]->latest});
    add_samples(name + "_samples", family, std::move(labels));
  }

  Exposition take() && { return std::move(exposition_); }

 private:
  std::string name_of(const SeriesMetric& series) {
    std::string name = "ringtap_" + identifier(series.key.name);
    if (series.unit == "s" && !name.ends_with("_seconds")) name += "_seconds";
    if (std::ranges::any_of(reserved_endings, [&](const char* ending) { return name.ends_with(ending); }))
      name += "_value";
    return reserve_name(std::move(name), "", series);
  }

  // Both `cache_miss.count` and `cache_miss_total.count` give `ringtap_cache_miss_total`.
  std::string counter_name_of(const SeriesMetric& series) {
    std::string stem = "ringtap_" + identifier(series.key.name);
    for (const std::string_view ending : {"_count", "_total"}) {
      if (stem.ends_with(ending)) stem.resize(stem.size() - ending.size());
    }
    return reserve_name(std::move(stem), "_total", series);
  }

  std::string reserve_name(std::string stem, const char* ending, const SeriesMetric& series) {
    while (!names_.insert(stem + ending).second) {
      boost::crc_32_type hash;
      hash.process_bytes(series.key.name.data(), series.key.name.size());
      stem += '_' + config::to_hex(hash.checksum()).substr(8);
    }
    return stem + ending;
  }

  // Different labels of ours can read the same here, where an empty value is no label.
  Labels labels_of(const Labels& labels) {
    Labels allowed;
    const auto add = [&](std::string name, const std::string& value) {
      while (!allowed.try_emplace(name, value).second) name += '_';
    };
    for (const auto& [name, value] : labels) {
      if (!value.empty()) add(label_name(name), core::printable_lines(value));
    }
    while (!label_sets_.insert(allowed).second) add("ringtap_copy", std::to_string(label_sets_.size()));
    return allowed;
  }

  Exposition::Family& begin(const std::string& name, Type type, std::string_view help) {
    exposition_.families.push_back({name, core::printable_lines(help), type});
    return exposition_.families.back();
  }

  void add_totals(const std::string& name, const SeriesFamily& family, std::vector<Labels> labels) {
    Exposition::Family& added = begin(name, Type::counter, "The total of " + family.front()->key.name);
    for (std::size_t i = 0; i != family.size(); ++i)
      added.metrics.push_back({std::move(labels[i]), render::steady_sum(*family[i])});
  }

  void add_samples(const std::string& name, const SeriesFamily& family, std::vector<Labels> labels) {
    const SeriesMetric& first = *family.front();
    const bool has_buckets = is_timing(first.unit, first.preset);
    Exposition::Family& added =
        begin(name, has_buckets ? Type::histogram : Type::summary, "The finite samples of " + first.key.name);
    if (has_buckets) added.bounds = bounds_for(first);
    for (std::size_t i = 0; i != family.size(); ++i) {
      const SeriesMetric& series = *family[i];
      added.metrics.push_back({std::move(labels[i]), render::steady_sum(series), series.moments.count});
      if (!has_buckets) continue;
      added.metrics.back().sketch = &series.sketch;
      added.metrics.back().exemplars = exemplars_of(series);
    }
  }

  std::vector<Exposition::Exemplar> exemplars_of(const SeriesMetric& series) const {
    std::vector<Exposition::Exemplar> exemplars;
    if (const auto found = exemplars_.find(series.key); found != exemplars_.end()) {
      for (const analysis::Exemplar* each : found->second)
        exemplars.push_back({exemplar_labels(each->request_id), each->value, each->time});
    }
    return exemplars;
  }

  std::shared_ptr<const Exposition::Bounds> bounds_for(const SeriesMetric& series) {
    Octaves ends = in_any_unit;
    if (const auto seconds = analysis::SeriesName{series.key.name}.seconds_per_unit(series.unit)) {
      const auto shift = static_cast<int>(std::lround(std::log2(*seconds)));
      ends = {in_seconds.low - shift, in_seconds.high - shift};
    }
    std::shared_ptr<const Exposition::Bounds>& known = bounds_[{ends.low, ends.high}];
    if (!known) known = std::make_shared<Exposition::Bounds>(bounds_between(ends, per_octave_));
    return known;
  }

  const int per_octave_;
  const render::ExemplarsBySeries exemplars_;
  Exposition exposition_;
  std::unordered_set<std::string> names_;
  std::set<Labels> label_sets_;  // of the family being added
  std::map<std::pair<int, int>, std::shared_ptr<const Exposition::Bounds>> bounds_;
};

}  // namespace

Exposition expose(const render::MetricSet& metrics, int buckets_per_octave) {
  ExpositionBuilder builder{metrics, buckets_per_octave};
  for (const MetricFamily& family : metrics.families) builder.add(family);
  for (const SeriesFamily& family : series_families(metrics.series)) builder.add(family);
  return std::move(builder).take();
}

std::vector<std::uint64_t> cumulative_counts(const analysis::Sketch& sketch,
                                             const Exposition::Bounds& bounds) {
  const std::vector<analysis::Sketch::Bucket> buckets = sketch.buckets(analysis::Sketch::positive);
  std::uint64_t below = sketch.count();
  for (const auto& bucket : buckets) below -= bucket.count;
  std::vector<std::uint64_t> counts;
  counts.reserve(bounds.size());
  auto next = buckets.begin();
  for (const Exposition::Bound& bound : bounds) {
    for (; next != buckets.end() && next->index < bound.first_bucket_above; ++next) below += next->count;
    counts.push_back(below);
  }
  return counts;
}

std::size_t bucket_of(double value, const Exposition::Bounds& bounds) {
  return static_cast<std::size_t>(std::ranges::lower_bound(bounds, value, {}, &Exposition::Bound::value) -
                                  bounds.begin());
}

}  // namespace ringtap::sinks
