// Writing the page of /metrics.
#include "sinks/prometheus/prometheus.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_set>

#include <boost/crc.hpp>

#include "analysis/series_names.hpp"
#include "config/properties.hpp"
#include "core/text.hpp"
#include "render/metric_families.hpp"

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

void append_escaped(std::string& out, std::string_view text, bool in_quotes) {
  for (const char c : core::printable_lines(text)) {
    if (c == '\\' || c == '\n' || (c == '"' && in_quotes)) out += '\\';
    out += c == '\n' ? 'n' : c;
  }
}

template <class Number>
void append_number(std::string& out, Number number) {
  std::array<char, 32> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void append_value(std::string& out, double value) {
  constexpr double exact_integers = 0x1p53;
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
  } else if (std::abs(value) < exact_integers && value == std::trunc(value)) {
    append_number(out, static_cast<std::int64_t>(value));
  } else {
    append_number(out, value);
  }
}

// The last digits of a sum depend on the order in which workers are added up, and that changes when one ends.
// If it fell by them, Prometheus would take that for a reset.
double steadied(double sum) {
  constexpr int digits_kept = 12;
  std::array<char, 32> text;
  const char* const end =
      std::to_chars(text.begin(), text.end(), sum, std::chars_format::general, digits_kept).ptr;
  std::from_chars(text.begin(), end, sum);
  return sum;
}

// The series of one name.
struct SeriesFamily {
  std::vector<const SeriesMetric*> series;
  std::vector<std::string> labels;  // of each, as text

  const SeriesMetric& first() const { return *series.front(); }
  bool is_in_seconds() const { return first().unit == "s"; }
};

// In the order of their first series, so that a later one never takes an earlier one's name.
std::vector<SeriesFamily> series_families(const std::vector<SeriesMetric>& all) {
  std::vector<SeriesFamily> families;
  std::map<std::tuple<std::string_view, std::string_view, bool>, std::size_t> places;
  for (const SeriesMetric& series : all) {
    const auto [place, is_new] = places.try_emplace(
        {series.key.name, series.unit, is_timing(series.unit, series.preset)}, families.size());
    if (is_new) families.emplace_back();
    families[place->second].series.push_back(&series);
  }
  return families;
}

class Page {
 public:
  explicit Page(int buckets_per_octave) : per_octave_{buckets_per_octave} {}

  void add(const MetricFamily& family) {
    const std::string name = "ringtap_" + identifier(family.name) + (family.is_counter() ? "_total" : "");
    names_.insert(name);
    if (family.points.empty()) return;
    begin(name, family.is_counter() ? "counter" : "gauge", family.help);
    label_sets_.clear();
    for (const MetricFamily::Point& point : family.points)
      sample(name, "", labels_of(point.labels), point.value);
  }

  void add(SeriesFamily& family) {
    const std::string name = name_of(family);
    const std::string& own_name = family.first().key.name;
    label_sets_.clear();
    for (const SeriesMetric* series : family.series) family.labels.push_back(labels_of(series->key.labels));
    if (family.is_in_seconds()) return add_samples(name, family);

    begin(name, "gauge", "The latest sample of " + own_name);
    for (std::size_t i = 0; i != family.series.size(); ++i)
      sample(name, "", family.labels[i], family.series[i]->latest);
    add_samples(name + "_samples", family);
  }

  std::string text() && { return std::move(out_); }

 private:
  std::string name_of(const SeriesFamily& family) {
    const std::string& own_name = family.first().key.name;
    std::string name = "ringtap_" + identifier(own_name);
    if (family.is_in_seconds() && !name.ends_with("_seconds")) name += "_seconds";
    if (std::ranges::any_of(reserved_endings, [&](const char* ending) { return name.ends_with(ending); }))
      name += "_value";
    while (!names_.insert(name).second) {
      boost::crc_32_type hash;
      hash.process_bytes(own_name.data(), own_name.size());
      name += '_' + config::to_hex(hash.checksum()).substr(8);
    }
    return name;
  }

  // Different labels of ours can read the same here, where an empty value is no label.
  std::string labels_of(const Labels& labels) {
    std::map<std::string, std::string_view> allowed;
    const auto add = [&](std::string name, std::string_view value) {
      while (!allowed.try_emplace(name, value).second) name += '_';
    };
    for (const auto& [name, value] : labels) {
      if (!value.empty()) add(label_name(name), value);
    }
    const std::string copy = std::to_string(label_sets_.size());
    for (;; add("ringtap_copy", copy)) {
      std::string text;
      for (const auto& [name, value] : allowed) {
        text.append(text.empty() ? "" : ",").append(name).append("=\"");
        append_escaped(text, value, true);
        text += '"';
      }
      if (label_sets_.insert(text).second) return text;
    }
  }

  void begin(const std::string& name, const char* type, std::string_view help) {
    out_.append("# HELP ").append(name) += ' ';
    append_escaped(out_, help, false);
    out_.append("\n# TYPE ").append(name).append(" ").append(type) += '\n';
  }

  void sample(const std::string& name, const char* ending, const std::string& labels, double value) {
    out_.append(name).append(ending);
    if (!labels.empty()) out_.append("{").append(labels) += '}';
    out_ += ' ';
    append_value(out_, value);
    out_ += '\n';
  }

  void add_samples(const std::string& name, const SeriesFamily& family) {
    const SeriesMetric& first = family.first();
    const bool has_buckets = is_timing(first.unit, first.preset);
    begin(name, has_buckets ? "histogram" : "summary", "The finite samples of " + first.key.name);
    const BucketBounds* const bounds = has_buckets ? &bounds_for(first) : nullptr;
    for (std::size_t i = 0; i != family.series.size(); ++i) {
      const SeriesMetric& series = *family.series[i];
      const std::string& labels = family.labels[i];
      if (has_buckets)
        add_buckets((name + "_bucket{").append(labels).append(labels.empty() ? "" : ","), *bounds, series);
      sample(name, "_sum", labels, steadied(series.sum()));
      sample(name, "_count", labels, static_cast<double>(series.moments.count));
    }
  }

  // Each is the bound of one of the sketch's buckets, so the counts are exact.
  struct BucketBound {
    int first_bucket_above;
    std::string text;  // le="0.25"}
  };
  using BucketBounds = std::vector<BucketBound>;

  const BucketBounds& bounds_for(const SeriesMetric& series) {
    Octaves ends = in_any_unit;
    if (const auto seconds = analysis::SeriesName{series.key.name}.seconds_per_unit(series.unit)) {
      const auto shift = static_cast<int>(std::lround(std::log2(*seconds)));
      ends = {in_seconds.low - shift, in_seconds.high - shift};
    }
    BucketBounds& bounds = bounds_[{ends.low, ends.high}];
    if (!bounds.empty()) return bounds;
    for (int bound = ends.low * per_octave_; bound <= ends.high * per_octave_; ++bound) {
      // Six digits, so that the text does not depend on the last bit of a machine's exp2().
      std::array<char, 32> digits;
      char* const end =
          std::to_chars(digits.begin(), digits.end(), std::exp2(static_cast<double>(bound) / per_octave_),
                        std::chars_format::general, 6)
              .ptr;
      bounds.push_back({bound * (simd::buckets_per_octave / per_octave_),
                        "le=\"" + std::string{digits.data(), end} + "\"} "});
    }
    bounds.push_back({std::numeric_limits<int>::max(), "le=\"+Inf\"} "});
    return bounds;
  }

  void add_buckets(const std::string& start, const BucketBounds& bounds, const SeriesMetric& series) {
    const std::vector<analysis::Sketch::Bucket> buckets = series.sketch.buckets(analysis::Sketch::positive);
    std::uint64_t below = series.sketch.count();
    for (const auto& bucket : buckets) below -= bucket.count;
    auto next = buckets.begin();
    for (const BucketBound& bound : bounds) {
      for (; next != buckets.end() && next->index < bound.first_bucket_above; ++next) below += next->count;
      out_.append(start).append(bound.text);
      append_number(out_, below);
      out_ += '\n';
    }
  }

  const int per_octave_;
  std::string out_;
  std::unordered_set<std::string> names_;
  std::unordered_set<std::string> label_sets_;  // of the metric being written
  std::map<std::pair<int, int>, BucketBounds> bounds_;
};

}  // namespace

std::string prometheus_text(const render::MetricSet& metrics, int buckets_per_octave) {
  Page page{buckets_per_octave};
  for (const MetricFamily& family : metrics.families) page.add(family);
  for (SeriesFamily& family : series_families(metrics.series)) page.add(family);
  return std::move(page).text();
}

}  // namespace ringtap::sinks
