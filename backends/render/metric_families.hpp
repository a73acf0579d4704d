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

  std::string name;  // "events.emitted"
  std::string help;
  bool is_counter;
  std::vector<Point> points;
};

std::vector<MetricFamily> metric_families(const pipeline::Reading& reading);

}  // namespace ringtap::render
