#include "analysis/series.hpp"

#include <array>
#include <cmath>

#include "analysis/presets.hpp"

namespace ringtap::analysis {
namespace {

// Non-finite values closer together than this are one incident.
constexpr std::uint64_t nonfinite_quiet_rows = 100;

// Steps that go back more often than this are threads taking turns, and not rollbacks. Restarting the
// detector each time would blind it.
constexpr std::uint64_t fewest_rows_between_rollbacks = 8;

}  // namespace

void SeriesData::append(const SeriesData& later) {
  window.append(later.window.values());
  nonfinite += later.nonfinite;
  moments.merge(later.moments);
  sketch.merge(later.sketch);
}

SeriesState::SeriesState(core::SeriesKey key, std::string_view unit, Preset preset, std::size_t window,
                         const simd::Kernels& kernels)
    : kernels_{kernels},
      data_{std::move(key), std::string{unit}, preset, Window{window}},
      detector_{make_detector(preset, kernels, window)} {}

void SeriesState::add(std::span<const Sample> samples, std::vector<FoundAnomaly>& found) {
  std::array<double, max_batch> finite;
  std::size_t count = 0;
  // The detector gets runs: a non-finite value or a step back ends one. Usually the batch is one run.
  for (std::size_t at = 0; at != samples.size();) {
    const std::size_t run_start = at;
    std::int64_t step = last_step_;
    for (; at != samples.size() && std::isfinite(samples[at].value) && samples[at].step >= step; ++at) {
      step = samples[at].step;
      finite[count++] = samples[at].value;
    }
    last_step_ = step;
    detect(std::span{finite}.subspan(count - (at - run_start), at - run_start), &samples[run_start], found);
    if (at == samples.size()) break;

    const Sample& sample = samples[at];
    if (sample.step < last_step_ && sample.step != unknown) step_back();
    last_step_ = sample.step;
    if (!std::isfinite(sample.value)) add_nonfinite(samples[at++], found);
  }

  if (count == 0) return;
  const std::span values{finite.data(), count};
  data_.moments.merge(kernels_.moments(values.data(), count));
  data_.sketch.add(values, kernels_);
  data_.window.append(values);
}

void SeriesState::detect(std::span<const double> values, const Sample* samples,
                         std::vector<FoundAnomaly>& found) {
  if (detector_ && !values.empty()) {
    alarms_.clear();
    detector_->scan(values, alarms_);
    for (const Alarm& alarm : alarms_) {
      const Sample& sample = samples[alarm.index];
      found.push_back(
          {sample.order, make_anomaly(data_.key, data_.unit, alarm, sample, rows_ + alarm.index)});
    }
  }
  rows_ += values.size();
}

void SeriesState::step_back() {
  if (rows_ >= first_row_for_rollback_) {
    if (detector_) detector_->restart();
    first_row_for_nonfinite_ = 0;
  }
  first_row_for_rollback_ = rows_ + fewest_rows_between_rollbacks;
}

void SeriesState::add_nonfinite(const Sample& sample, std::vector<FoundAnomaly>& found) {
  if (rows_ >= first_row_for_nonfinite_) {
    constexpr double none = std::numeric_limits<double>::quiet_NaN();
    const Alarm alarm{0, Finding::nonfinite, Severity::critical, {none, none}, 1};
    found.push_back({sample.order, make_anomaly(data_.key, data_.unit, alarm, sample, rows_)});
  }
  ++data_.nonfinite;
  first_row_for_nonfinite_ = ++rows_ + nonfinite_quiet_rows;
}

}  // namespace ringtap::analysis
