#include "sinks/prometheus/exposition.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include <boost/container_hash/hash.hpp>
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

bool needs_no_rewriting(const Labels& labels) {
  return std::ranges::all_of(labels, [](const auto& label) {
    const auto& [name, value] = label;
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
    return !value.empty() && std::ranges::all_of(value, is_plain) && label_name(name) == name;
  });
}

// The hash and the equality of what they point to.
struct SameLabels {
  std::size_t operator()(const Labels* labels) const {
    std::size_t hash = 0;
    for (const auto& [name, value] : *labels) {
      boost::hash_combine(hash, std::hash<std::string>{}(name));
      boost::hash_combine(hash, std::hash<std::string>{}(value));
    }
    return hash;
  }
  bool operator()(const Labels* one, const Labels* other) const { return *one == *other; }
};
using LabelSets = std::unordered_set<const Labels*, SameLabels, SameLabels>;

// The series of one name.
using SeriesFamily = std::vector<const SeriesMetric*>;

// In the order of their first series, so that a later one never takes an earlier one's name.
std::vector<SeriesFamily> series_families(const std::vector<SeriesMetric>& all) {
  std::vector<SeriesFamily> families;
  std::map<std::tuple<std::string_view, std::string_view, bool, bool>, std::size_t> places;
  for (const SeriesMetric& series : all) {
    const auto [place, is_new] = places.try_emplace(
        {series.key->name, series.unit, is_timing(series.unit, series.preset), series.is_counter()},
        families.size());
    if (is_new) families.emplace_back();
    families[place->second].push_back(&series);
  }
  return families;
}

class ExpositionBuilder {
 public:
  using Type = Exposition::Type;

  ExpositionBuilder(Exposition& exposition, int buckets_per_octave)
      : exposition_{exposition},
        per_octave_{buckets_per_octave},
        exemplars_{render::exemplars_by_series(exposition.source)} {}

  void add(const MetricFamily& family) {
    const std::string name = "ringtap_" + identifier(family.name) + (family.is_counter() ? "_total" : "");
    names_.insert(name);
    if (family.points.empty()) return;
    Exposition::Family& added = begin(name, family.is_counter() ? Type::counter : Type::gauge, family.help);
    LabelSets taken;
    for (const MetricFamily::Point& point : family.points)
      added.metrics.push_back({labels_of(point.labels, taken), point.value});
  }

  void add(const SeriesFamily& family) {
    const SeriesMetric& first = *family.front();
    const std::string name = first.is_counter() ? counter_name_of(first) : name_of(first);
    LabelSets taken(family.size());
    std::vector<const Labels*> labels;
    labels.reserve(family.size());
    for (const SeriesMetric* series : family) labels.push_back(labels_of(series->key->labels, taken));
    if (first.is_counter()) return add_totals(name, family, labels);
    if (first.unit == "s") return add_samples(name, family, labels);

    Exposition::Family& latest = begin(name, Type::gauge, "The latest sample of " + first.key->name);
    for (std::size_t i = 0; i != family.size(); ++i) latest.metrics.push_back({labels[i], family[i]->latest});
    add_samples(name + "_samples", family, labels);
  }

 private:
  std::string name_of(const SeriesMetric& series) {
    std::string name = "ringtap_" + identifier(series.key->name);
    if (series.unit == "s" && !name.ends_with("_seconds")) name += "_seconds";
    if (std::ranges::any_of(reserved_endings, [&](const char* ending) { return name.ends_with(ending); }))
      name += "_value";
    return reserve_name(std::move(name), "", series);
  }

  // Both `cache_miss.count` and `cache_miss_total.count` give `ringtap_cache_miss_total`.
  std::string counter_name_of(const SeriesMetric& series) {
    std::string stem = "ringtap_" + identifier(series.key->name);
    for (const std::string_view ending : {"_count", "_total"}) {
      if (stem.ends_with(ending)) stem.resize(stem.size() - ending.size());
    }
    return reserve_name(std::move(stem), "_total", series);
  }

  std::string reserve_name(std::string stem, const char* ending, const SeriesMetric& series) {
    while (!names_.insert(stem + ending).second) {
      boost::crc_32_type hash;
      hash.process_bytes(series.key->name.data(), series.key->name.size());
      stem += '_' + config::to_hex(hash.checksum()).substr(8);
    }
    return stem + ending;
  }

  // Different labels of ours can read the same here, where an empty value is no label.
  const Labels* labels_of(const Labels& labels, LabelSets& taken) {
    if (needs_no_rewriting(labels) && taken.insert(&labels).second) return &labels;
    Labels& allowed = exposition_.rewritten_labels.emplace_back();
    const auto add = [&](std::string name, const std::string& value) {
      while (!allowed.try_emplace(name, value).second) name += '_';
    };
    for (const auto& [name, value] : labels) {
      if (!value.empty()) add(label_name(name), core::printable_lines(value));
    }
    while (!taken.insert(&allowed).second) add("ringtap_copy", std::to_string(taken.size()));
    return &allowed;
  }

  Exposition::Family& begin(const std::string& name, Type type, std::string_view help) {
    exposition_.families.push_back({name, core::printable_lines(help), type});
    return exposition_.families.back();
  }

  void add_totals(const std::string& name, const SeriesFamily& family,
                  const std::vector<const Labels*>& labels) {
    Exposition::Family& added = begin(name, Type::counter, "The total of " + family.front()->key->name);
    for (std::size_t i = 0; i != family.size(); ++i)
      added.metrics.push_back({labels[i], render::steady_sum(*family[i])});
  }

  void add_samples(const std::string& name, const SeriesFamily& family,
                   const std::vector<const Labels*>& labels) {
    const SeriesMetric& first = *family.front();
    const bool has_buckets = is_timing(first.unit, first.preset);
    Exposition::Family& added = begin(name, has_buckets ? Type::histogram : Type::summary,
                                      "The finite samples of " + first.key->name);
    if (has_buckets) added.bounds = bounds_for(first);
    for (std::size_t i = 0; i != family.size(); ++i) {
      const SeriesMetric& series = *family[i];
      added.metrics.push_back({labels[i], render::steady_sum(series), series.moments.count});
      if (!has_buckets) continue;
      added.metrics.back().sketch = &series.sketch;
      added.metrics.back().exemplars = exemplars_of(series);
    }
  }

  std::vector<Exposition::Exemplar> exemplars_of(const SeriesMetric& series) const {
    std::vector<Exposition::Exemplar> exemplars;
    if (const auto found = exemplars_.find(*series.key); found != exemplars_.end()) {
      for (const analysis::Exemplar* each : found->second)
        exemplars.push_back({exemplar_labels(each->request_id), each->value, each->time});
    }
    return exemplars;
  }

  std::shared_ptr<const Exposition::Bounds> bounds_for(const SeriesMetric& series) {
    Octaves ends = in_any_unit;
    if (const auto seconds = analysis::SeriesName{series.key->name}.seconds_per_unit(series.unit)) {
      const auto shift = static_cast<int>(std::lround(std::log2(*seconds)));
      ends = {in_seconds.low - shift, in_seconds.high - shift};
    }
    std::shared_ptr<const Exposition::Bounds>& known = bounds_[{ends.low, ends.high}];
    if (!known) known = std::make_shared<Exposition::Bounds>(bounds_between(ends, per_octave_));
    return known;
  }

  Exposition& exposition_;
  const int per_octave_;
  const render::ExemplarsBySeries exemplars_;
  std::unordered_set<std::string> names_;
  std::map<std::pair<int, int>, std::shared_ptr<const Exposition::Bounds>> bounds_;
};

}  // namespace

std::shared_ptr<const Exposition> expose(render::MetricSet metrics, int buckets_per_octave) {
  const auto exposition = std::make_shared<Exposition>(Exposition{.source = std::move(metrics)});
  ExpositionBuilder builder{*exposition, buckets_per_octave};
  for (const MetricFamily& family : exposition->source.families) builder.add(family);
  for (const SeriesFamily& family : series_families(exposition->source.series)) builder.add(family);
  return exposition;
}

std::vector<std::uint64_t> cumulative_counts(const pipeline::PackedSketch& sketch,
                                             const Exposition::Bounds& bounds) {
  std::uint64_t below = sketch.zeros();
  sketch.for_each_page(analysis::Sketch::negative, [&](int, const auto& page) {
    below = std::accumulate(page.begin(), page.end(), below);
  });
  std::vector<std::uint64_t> counts(bounds.size());
  std::size_t bound = 0;
  sketch.for_each_page(analysis::Sketch::positive, [&](int first, const auto& page) {
    auto next = page.begin();
    for (; bounds[bound].first_bucket_above < first + std::ssize(page); ++bound) {
      const auto end = page.begin() + std::max(bounds[bound].first_bucket_above - first, 0);
      counts[bound] = below = std::accumulate(std::exchange(next, end), end, below);
    }
    below = std::accumulate(next, page.end(), below);
  });
  for (; bound != bounds.size(); ++bound) counts[bound] = below;
  return counts;
}

std::size_t bucket_of(double value, const Exposition::Bounds& bounds) {
  return static_cast<std::size_t>(std::ranges::lower_bound(bounds, value, {}, &Exposition::Bound::value) -
                                  bounds.begin());
}

}  // namespace ringtap::sinks
