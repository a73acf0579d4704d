// A run's counters and gauges, from which Prometheus's text and OTLP's requests are both written.
#pragma once

#include <unordered_map>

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

// The family that counts failures by their reason, and the reason of all that have no label of their own.
inline constexpr const char* failure_reasons_family = "inference.failure_reasons";
inline constexpr const char* other_reasons = "(other)";

std::vector<MetricFamily> metric_families(const pipeline::Reading& reading);

// A series' sum without its last digits. They depend on the order in which samples and workers are added up,
// and if a sum fell by them, its reader would take that for a reset. A sum of whole numbers comes out whole.
double steady_sum(const pipeline::SeriesMetric& series);

// All that an exporter sends.
struct MetricSet {
  std::vector<MetricFamily> families;
  std::vector<pipeline::SeriesMetric> series;
  std::vector<analysis::Exemplar> exemplars;
};

// A `rank` that is not empty is a label of everything.
MetricSet metric_set(const pipeline::Reading& reading, std::string_view rank);

// They point into the set. Each series' oldest comes first.
using ExemplarsBySeries =
    std::unordered_map<core::SeriesKey, std::vector<const analysis::Exemplar*>, core::SeriesKeyHash>;
ExemplarsBySeries exemplars_by_series(const MetricSet& metrics);

}  // namespace ringtap::render
