// A run's counters and gauges, from which Prometheus's text and OTLP's requests are both written.
#pragma once

#include "pipeline/metrics.hpp"

namespace ringtap::render {

// A counter or a gauge that is no series.
struct MetricFamily {
  struct Point {
    Labels labels;
    double value;
  };

  // How several processes' add up: a counter's over all that ever were, a level's over those that live, and
  // of a peak the highest counts.
  enum class Kind : std::uint8_t { counter, level, peak };

  std::string name;  // "events.emitted"
  std::string help;
  Kind kind;
  std::vector<Point> points;

  bool is_counter() const noexcept { return kind == Kind::counter; }
};

std::vector<MetricFamily> metric_families(const pipeline::Reading& reading);

// All that an exporter sends.
struct MetricSet {
  std::vector<MetricFamily> families;
  std::vector<pipeline::SeriesMetric> series;
};

// A `rank` that is not empty is a label of everything.
MetricSet metric_set(const pipeline::Reading& reading, std::string_view rank);

}  // namespace ringtap::render
