#include "render/html/trace.hpp"

#include <algorithm>
#include <cmath>

#include "config/properties.hpp"
#include "pipeline/metrics.hpp"

namespace ringtap::render {
namespace {

constexpr std::size_t most_stretches = 1'000'000;  // of all traces: some 140 MB
constexpr std::size_t fewest_stretches = 16;       // of one

}  // namespace

Trace::Trace(const SeriesInfo& series, std::string own_process)
    : key{series.name, series.labels}, unit{series.unit}, process{std::move(own_process)} {
  if (pipeline::is_timing(series.unit, series.preset) && series.role != SeriesRole::gradient_norm)
    sketch.emplace();
}

void Trace::Stretch::join(const Stretch& later) noexcept {
  if (!nonfinite) nonfinite = later.nonfinite;
  if (!std::isfinite(later.low.value)) return;
  const double share = later.finite / (finite + later.finite);
  mean.value = finite != 0 ? (1 - share) * mean.value + share * later.mean.value : later.mean.value;
  finite += later.finite;
  if (!std::isfinite(low.value) || later.low.value < low.value) low = later.low;
  if (!std::isfinite(high.value) || later.high.value >= high.value) high = later.high;
}

void Trace::add(const SeriesSample& sample) {
  last_ = {sample.value, sample.step.value_or(analysis::unknown),
           sample.time ? sample.time->time_since_epoch().count() : analysis::unknown, sample.row};
  if (stretches_.empty()) first_ = last_;
  const bool is_finite = std::isfinite(sample.value);
  const Stretch one{last_, last_, is_finite ? std::nullopt : std::optional{last_}, last_,
                    is_finite ? 1.0 : 0.0};
  if (samples_++ / rows_per_stretch_ < stretches_.size()) {
    stretches_.back().join(one);
  } else {
    stretches_.push_back(one);
  }
  if (sketch && is_finite) sketch->add({&sample.value, 1}, simd::kernels());
}

void Trace::thin_to(std::size_t stretches) {
  while (stretches_.size() > std::max(stretches, fewest_stretches)) {
    std::vector<Stretch> joined;
    for (std::size_t i = 0; i < stretches_.size(); i += 2) {
      joined.push_back(stretches_[i]);
      if (i + 1 != stretches_.size()) joined.back().join(stretches_[i + 1]);
    }
    stretches_ = std::move(joined);
    rows_per_stretch_ *= 2;
  }
}

std::vector<Point> Trace::points() const {
  std::vector<Point> points{first_, last_};
  for (const Stretch& stretch : stretches_) {
    points.insert(points.end(), {stretch.low, stretch.high});
    if (stretch.nonfinite) points.push_back(*stretch.nonfinite);
  }
  std::ranges::sort(points, {}, &Point::row);
  points.erase(std::unique(points.begin(), points.end(),
                           [](const Point& a, const Point& b) { return a.row == b.row; }),
               points.end());
  return points;
}

std::vector<Point> Trace::means() const {
  std::vector<Point> means;
  for (const Stretch& stretch : stretches_) {
    if (stretch.finite != 0) means.push_back(stretch.mean);
  }
  return means;
}

void Traces::open(const Properties& process) {
  rank_ = config::text_of(process, config::key::rank);
  process_ =
      rank_.empty() ? "pid " + std::string{config::text_of(process, config::key::pid)} : "rank " + rank_;
  of_process_.clear();
}

std::optional<std::int64_t> Traces::first_time() const {
  std::optional<std::int64_t> first;
  for (const Trace& trace : all) {
    if (trace.first_time() != analysis::unknown)
      first = std::min(trace.first_time(), first.value_or(trace.first_time()));
  }
  return first;
}

void Traces::on_sample(const SeriesSample& sample) {
  if (sample.series.index >= of_process_.size()) of_process_.resize(sample.series.index + 1);
  Trace*& trace = of_process_[sample.series.index];
  if (trace == nullptr) {
    trace = &all.emplace_back(sample.series, process_);
    trace->rank = rank_;
  }
  stretches_ -= trace->stretches();
  trace->add(sample);
  trace->thin_to(stretches_per_trace_);
  stretches_ += trace->stretches();
  if (stretches_ <= most_stretches || stretches_per_trace_ <= fewest_stretches) return;
  stretches_per_trace_ /= 2;
  stretches_ = 0;
  for (Trace& each : all) {
    each.thin_to(stretches_per_trace_);
    stretches_ += each.stretches();
  }
}

}  // namespace ringtap::render
