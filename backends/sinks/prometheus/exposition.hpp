// A scrape in Prometheus's terms, before it has a format: valid and unique names and labels, and buckets.
#pragma once

#include <deque>

#include "render/metric_families.hpp"
#include "sinks/net/transport.hpp"

namespace ringtap::sinks {

// All the text of its families is UTF-8.
struct Exposition {
  enum class Type : std::uint8_t { counter, gauge, summary, histogram };

  struct Exemplar {
    Labels labels;  // within OpenMetrics' 128 characters
    double value;
    std::int64_t time;
  };

  // The upper end of a classic bucket. Each is that of one of the sketch's buckets, so counts are exact.
  struct Bound {
    int first_bucket_above;
    double value;
    std::string text;  // the same value, as in "0.25" or "+Inf"
  };
  using Bounds = std::vector<Bound>;

  struct Metric {
    const Labels* labels;
    double value;                                    // of a summary or a histogram, the sum
    std::uint64_t count = 0;                         // of those two
    const pipeline::PackedSketch* sketch = nullptr;  // of a histogram
    std::vector<Exemplar> exemplars{};               // likewise; the oldest first
  };

  struct Family {
    std::string name;
    std::string help;
    Type type;
    std::vector<Metric> metrics{};           // never empty
    std::shared_ptr<const Bounds> bounds{};  // of a histogram; the last is infinite
  };

  std::vector<Family> families{};

  // What the families point into.
  render::MetricSet source;
  std::deque<Labels> rewritten_labels{};
};

// `buckets_per_octave` divides the sketch's 64.
std::shared_ptr<const Exposition> expose(render::MetricSet metrics, int buckets_per_octave);

// For each bound, the samples up to it.
std::vector<std::uint64_t> cumulative_counts(const pipeline::PackedSketch& sketch,
                                             const Exposition::Bounds& bounds);

// The index of the first bound that `value` does not pass.
std::size_t bucket_of(double value, const Exposition::Bounds& bounds);

// The three formats. The first, version 0.0.4 of the text, has no exemplars.
net::BodyWriter to_plain_text(std::shared_ptr<const Exposition> exposition);
net::BodyWriter to_open_metrics(std::shared_ptr<const Exposition> exposition);
net::BodyWriter to_protobuf(std::shared_ptr<const Exposition> exposition);

}  // namespace ringtap::sinks
