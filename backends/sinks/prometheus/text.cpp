// Writing a scrape as text: Prometheus's version 0.0.4, or OpenMetrics 1.0. Both give the same series.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_set>

#include "core/text.hpp"
#include "sinks/prometheus/exposition.hpp"

namespace ringtap::sinks {
namespace {

void append_escaped(std::string& out, std::string_view text, bool escapes_quotes) {
  for (const char c : text) {
    if (c == '\\' || c == '\n' || (c == '"' && escapes_quotes)) out += '\\';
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

// As in a="1",b="2".
void append_labels(std::string& out, const Labels& labels) {
  for (std::string_view comma; const auto& [name, value] : labels) {
    out.append(std::exchange(comma, ",")).append(name).append("=\"");
    append_escaped(out, value, true);
    out += '"';
  }
}

class TextPage {
 public:
  using Family = Exposition::Family;
  using Metric = Exposition::Metric;
  using Type = Exposition::Type;

  TextPage(std::shared_ptr<const Exposition> exposition, bool is_open_metrics)
      : exposition_{std::move(exposition)}, is_open_metrics_{is_open_metrics} {
    if (is_open_metrics) {
      for (const Family& family : exposition_->families) names_.insert(family.name);
    }
  }

  // As a net::BodyWriter: the lines of one metric.
  bool operator()(std::string& out) {
    if (family_ == exposition_->families.size()) {
      if (is_open_metrics_) out += "# EOF\n";
      return false;
    }
    const Family& family = exposition_->families[family_];
    if (step_ == 0) {
      is_typed_ = can_have_type(family);
      if (is_typed_) begin(out, family);
    }
    // Without a type each name is a family, so all metrics are gone through once for each kind of line.
    const std::size_t metrics = family.metrics.size();
    const auto is_due = [&](Line line) { return is_typed_ || step_ / metrics == line; };
    const Metric& metric = family.metrics[step_ % metrics];
    labels_.clear();
    append_labels(labels_, *metric.labels);
    if (family.bounds && is_due(bucket_lines)) add_buckets(out, family, metric);
    if (is_due(value_line)) add_sample(out, family.name, has_sum(family) ? "_sum" : "", metric.value);
    if (has_sum(family) && is_due(count_line))
      add_sample(out, family.name, "_count", static_cast<double>(metric.count));
    if (++step_ == (is_typed_ ? metrics : metrics * kinds_of_line)) {
      step_ = 0;
      ++family_;
    }
    return true;
  }

 private:
  enum Line : std::uint8_t { bucket_lines, value_line, count_line, kinds_of_line };

  static bool has_sum(const Family& family) {
    return family.type == Type::summary || family.type == Type::histogram;
  }

  // OpenMetrics forbids a negative sum in a summary or a histogram.
  bool can_have_type(const Family& family) const {
    const auto has_bad_sum = [](const Metric& metric) {
      return std::isnan(metric.value) || metric.value < 0;
    };
    return !is_open_metrics_ || !has_sum(family) || std::ranges::none_of(family.metrics, has_bad_sum);
  }

  // OpenMetrics names a counter's family without its "_total". If a series has that name, as one called
  // "events" does, the counter goes without a type.
  void begin(std::string& out, const Family& family) const {
    std::string_view name = family.name;
    std::string_view type = core::name_of(family.type, {"counter", "gauge", "summary", "histogram"});
    if (is_open_metrics_ && family.type == Type::counter) {
      const std::string_view stem = name.substr(0, name.rfind('_'));
      if (names_.contains(stem)) {
        type = "unknown";
      } else {
        name = stem;
      }
    }
    out.append("# HELP ").append(name) += ' ';
    append_escaped(out, family.help, is_open_metrics_);
    out.append("\n# TYPE ").append(name).append(" ").append(type) += '\n';
  }

  void add_sample(std::string& out, const std::string& name, std::string_view ending, double value) const {
    out.append(name).append(ending);
    if (!labels_.empty()) out.append("{").append(labels_) += '}';
    out += ' ';
    append_value(out, value);
    out += '\n';
  }

  // A bucket can have one exemplar, and gets its newest.
  void add_buckets(std::string& out, const Family& family, const Metric& metric) const {
    const Exposition::Bounds& bounds = *family.bounds;
    const std::vector<std::uint64_t> counts = cumulative_counts(*metric.sketch, bounds);
    std::map<std::size_t, const Exposition::Exemplar*> exemplars;
    if (is_open_metrics_ && is_typed_) {
      for (const Exposition::Exemplar& each : metric.exemplars)
        exemplars[bucket_of(each.value, bounds)] = &each;
    }
    const std::string start = family.name + "_bucket{" + labels_ + (labels_.empty() ? "le=\"" : ",le=\"");
    for (std::size_t i = 0; i != bounds.size(); ++i) {
      // These lines are nearly all of a page, so each is two appends and no more.
      std::array<char, 64> rest;
      char* end = std::ranges::copy(bounds[i].text, rest.data()).out;
      end = std::ranges::copy(std::string_view{"\"} "}, end).out;
      end = std::to_chars(end, &rest.back(), counts[i]).ptr;
      *end++ = '\n';
      out.append(start).append(rest.data(), static_cast<std::size_t>(end - rest.data()));
      if (const auto found = exemplars.find(i); found != exemplars.end()) add_exemplar(out, *found->second);
    }
  }

  // To the last line.
  static void add_exemplar(std::string& out, const Exposition::Exemplar& exemplar) {
    out.pop_back();
    out += " # {";
    append_labels(out, exemplar.labels);
    out += "} ";
    append_value(out, exemplar.value);
    out += ' ';
    append_value(out, static_cast<double>(exemplar.time) / 1e9);
    out += '\n';
  }

  std::shared_ptr<const Exposition> exposition_;
  bool is_open_metrics_;
  std::unordered_set<std::string_view> names_;  // of all families, for OpenMetrics
  std::size_t family_ = 0;
  std::size_t step_ = 0;  // within that family
  bool is_typed_ = true;  // of that family
  std::string labels_;    // of the metric being written
};

}  // namespace

net::BodyWriter to_plain_text(std::shared_ptr<const Exposition> exposition) {
  return TextPage{std::move(exposition), false};
}

net::BodyWriter to_open_metrics(std::shared_ptr<const Exposition> exposition) {
  return TextPage{std::move(exposition), true};
}

}  // namespace ringtap::sinks
