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
std::string text_of(const Labels& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text.append(text.empty() ? "" : ",").append(name).append("=\"");
    append_escaped(text, value, true);
    text += '"';
  }
  return text;
}

class TextPage {
 public:
  using Family = Exposition::Family;
  using Metric = Exposition::Metric;
  using Type = Exposition::Type;

  TextPage(const Exposition& exposition, bool is_open_metrics) : is_open_metrics_{is_open_metrics} {
    if (is_open_metrics) {
      for (const Family& family : exposition.families) names_.insert(family.name);
    }
    for (const Family& family : exposition.families) add(family);
    if (is_open_metrics) out_ += "# EOF\n";
  }

  std::string take() && { return std::move(out_); }

 private:
  void add(const Family& family) {
    const bool has_sum = family.type == Type::summary || family.type == Type::histogram;
    const auto has_bad_sum = [](const Metric& metric) {
      return std::isnan(metric.value) || metric.value < 0;
    };
    if (is_open_metrics_ && has_sum && std::ranges::any_of(family.metrics, has_bad_sum))
      return add_untyped(family);

    begin(family);
    for (const Metric& metric : family.metrics) {
      const std::string labels = text_of(metric.labels);
      if (family.bounds) add_buckets(family, metric, labels, is_open_metrics_);
      add_sample(family.name, has_sum ? "_sum" : "", labels, metric.value);
      if (has_sum) add_sample(family.name, "_count", labels, static_cast<double>(metric.count));
    }
  }

  // OpenMetrics forbids a negative sum in a summary or a histogram. Without a type, each name is a family.
  void add_untyped(const Family& family) {
    if (family.bounds) {
      for (const Metric& metric : family.metrics) add_buckets(family, metric, text_of(metric.labels), false);
    }
    for (const Metric& metric : family.metrics)
      add_sample(family.name, "_sum", text_of(metric.labels), metric.value);
    for (const Metric& metric : family.metrics)
      add_sample(family.name, "_count", text_of(metric.labels), static_cast<double>(metric.count));
  }

  // OpenMetrics names a counter's family without its "_total". If a series has that name, as one called
  // "events" does, the counter goes without a type.
  void begin(const Family& family) {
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
    out_.append("# HELP ").append(name) += ' ';
    append_escaped(out_, family.help, is_open_metrics_);
    out_.append("\n# TYPE ").append(name).append(" ").append(type) += '\n';
  }

  void add_sample(const std::string& name, const char* ending, const std::string& labels, double value) {
    out_.append(name).append(ending);
    if (!labels.empty()) out_.append("{").append(labels) += '}';
    out_ += ' ';
    append_value(out_, value);
    out_ += '\n';
  }

  // A bucket can have one exemplar, and gets its newest.
  void add_buckets(const Family& family, const Metric& metric, const std::string& labels,
                   bool with_exemplars) {
    const Exposition::Bounds& bounds = *family.bounds;
    const std::vector<std::uint64_t> counts = cumulative_counts(*metric.sketch, bounds);
    std::map<std::size_t, const Exposition::Exemplar*> exemplars;
    if (with_exemplars) {
      for (const Exposition::Exemplar& each : metric.exemplars)
        exemplars[bucket_of(each.value, bounds)] = &each;
    }
    const std::string start = family.name + "_bucket{" + labels + (labels.empty() ? "le=\"" : ",le=\"");
    for (std::size_t i = 0; i != bounds.size(); ++i) {
      out_.append(start).append(bounds[i].text).append("\"} ");
      append_number(out_, counts[i]);
      if (const auto found = exemplars.find(i); found != exemplars.end()) add_exemplar(*found->second);
      out_ += '\n';
    }
  }

  void add_exemplar(const Exposition::Exemplar& exemplar) {
    out_.append(" # {").append(text_of(exemplar.labels)).append("} ");
    append_value(out_, exemplar.value);
    out_ += ' ';
    append_value(out_, static_cast<double>(exemplar.time) / 1e9);
  }

  const bool is_open_metrics_;
  std::unordered_set<std::string_view> names_;  // of all families, for OpenMetrics
  std::string out_;
};

}  // namespace

std::string to_plain_text(const Exposition& exposition) { return TextPage{exposition, false}.take(); }

std::string to_open_metrics(const Exposition& exposition) { return TextPage{exposition, true}.take(); }

}  // namespace ringtap::sinks
