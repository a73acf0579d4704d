// The state of a run as sinks read it.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include <ringtap/snapshot.hpp>

#include "analysis/by_severity.hpp"
#include "analysis/exemplar.hpp"
#include "analysis/series.hpp"
#include "pipeline/packed_sketch.hpp"

namespace ringtap::pipeline {

inline constexpr std::size_t anomaly_kinds = static_cast<std::size_t>(AnomalyKind::failure) + 1;
using analysis::severities;

using AnomalyCounts = std::array<std::array<std::uint64_t, severities>, anomaly_kinds>;

struct SeriesMetric {
  std::shared_ptr<const core::SeriesKey> key;  // never null; shared, as labels are slow to copy
  std::string unit;
  Preset preset;
  double latest;
  std::int64_t latest_time;
  std::uint64_t nonfinite;
  simd::Moments moments;
  PackedSketch sketch;  // empty where it was not asked for
  bool is_increment = false;

  // A count with a negative amount can fall, which a counter must not.
  bool is_counter() const noexcept { return is_increment && (moments.count == 0 || moments.min >= 0); }

  double sum() const noexcept {
    return moments.count != 0 ? moments.mean() * static_cast<double>(moments.count) : 0;
  }

  // It keeps the minimum and the maximum.
  void set_totals(std::uint64_t count, double sum) noexcept {
    moments = {count, count != 0 ? sum / static_cast<double>(count) : 0, 0, 0, moments.min, moments.max};
  }
};

// Whether its distribution matters more than its latest value.
inline bool is_timing(std::string_view unit, Preset preset) noexcept {
  return unit == "s" || preset == Preset::latency;
}

// What the consumer copies out of the pipeline.
struct Metrics {
  std::vector<SeriesMetric> series{};
  Snapshot summaries{};  // the handlers', and the recent anomalies
  std::map<std::string, std::uint64_t> events{};
  AnomalyCounts anomalies{};
  std::vector<analysis::Exemplar> exemplars{};  // a few recent ones for each timing of requests
};

struct Reading {
  std::shared_ptr<const Metrics> metrics;       // never null
  bool is_fresh = false;                        // false: the consumer is stuck, and `metrics` are old
  Counts counts{};                              // these are always fresh
  std::map<std::string, std::uint64_t> lost{};  // by sink
};

// From any thread. It waits a second at most, and gives nothing once the Monitor has gone.
using MetricsSource = std::function<std::optional<Reading>()>;

}  // namespace ringtap::pipeline
