#include "analysis/series.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "analysis/prefetch.hpp"
#include "explain/explain.hpp"

namespace ringtap::analysis {
namespace {

// Non-finite values closer together than this are one incident.
constexpr std::uint64_t nonfinite_quiet_rows = 100;

// With fp16, a loss scaler overflows a gradient now and then on purpose, and some 16 times at the start.
constexpr std::uint64_t critical_norm_run = 4;
constexpr std::uint64_t critical_first_norm_run = 24;

// A series whose second and third samples are this many steps apart is rare. Its first may be step 1.
constexpr double rare_steps = 10;
constexpr std::uint64_t spacing_row = 2;

// Steps that go back more often than this are threads taking turns, and not rollbacks. Restarting the
// detector each time would blind it.
constexpr std::uint64_t fewest_rows_between_rollbacks = 8;

// Nor was it a rollback if the steps are back where they were within this many samples.
constexpr std::uint64_t most_late_rows = 16;

// About the size of each kind.
constexpr std::size_t detector_bytes = 768;

// Of a few values, for which a kernel is not worth its call. No sum can overflow.
double mean_of(std::span<const double> values) noexcept {
  const double share = 1 / static_cast<double>(values.size());
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus{},
                               [=](double x) { return x * share; });
}

Anomaly make_anomaly(const core::SeriesKey& series, std::string_view unit, const detect::Alarm& alarm,
                     const Sample& sample, std::uint64_t row) {
  Anomaly anomaly{series.name,
                  series.labels,
                  explain::kind_of(alarm.finding),
                  alarm.severity,
                  row,
                  sample.known_step(),
                  sample.known_time(),
                  sample.value,
                  alarm.expected,
                  alarm.confidence,
                  ""};
  if (unit == "s" && anomaly.expected.low < 0 && anomaly.value >= 0)
    anomaly.expected.low = 0;  // no duration is negative
  anomaly.message = explain::message_for(anomaly, alarm, unit);
  return anomaly;
}

void append_fine(SeriesData& data, const SeriesData& later) {
  if (data.fits_window()) {
    std::vector<double> values = data.window.values();
    if (later.fits_window()) std::ranges::copy(later.window.values(), std::back_inserter(values));
    data.fine = later.fits_window() ? FineHistogram::of(values) : later.fine;
    if (data.fine && !later.fits_window()) data.fine->add(values);
  } else if (data.fine && later.fits_window()) {
    data.fine->add(later.window.values());
  } else if (data.fine && later.fine) {
    data.fine->merge(*later.fine);
  } else {
    data.fine.reset();
  }
}

}  // namespace

void SeriesData::append(const SeriesData& later) {
  if (later.moments.count != 0) {
    append_fine(*this, later);
    window.append(later.window.values());
    places = later.places;
    place_kind = later.place_kind;
  }
  if (later.last_alarm) {
    last_alarm = later.last_alarm;
    last_alarm->position += moments.count;
  }
  nonfinite += later.nonfinite;
  moments.merge(later.moments);
  sketch.merge(later.sketch);
  outline.append(later.outline);
  is_too_short &= later.is_too_short;
}

SeriesState::SeriesState(core::SeriesKey key, std::string_view unit, const Watch& watch, std::size_t window,
                         bool may_keep_places, const simd::Kernels& kernels)
    : kernels_{kernels},
      data_{std::move(key), std::string{unit}, watch.preset, watch.ratio_limit, Window<double>{window}},
      detector_{make_detector(watch, kernels, window)},
      is_gradient_norm_{watch.is_gradient_norm} {
  if (may_keep_places && data_.has_patterns()) data_.places.emplace(window);
  for (const detect::Bound& bound : watch.bounds) limits_.emplace_back(bound, window);
  if (detector_ && watch.is_evaluation) detector_->expect_few();
  data_.is_too_short = detector_ != nullptr;
}

void SeriesState::add(std::span<const Sample> samples, std::span<const std::uint64_t> epochs,
                      std::vector<FoundAnomaly>& found) {
  prefetch(detector_.get(), detector_ ? detector_bytes : 0);
  data_.sketch.prefetch();
  data_.window.prefetch(samples.size());
  if (rows_ <= spacing_row) look_at_first_steps(samples);
  if (data_.places) add_places(samples);
  std::array<double, max_batch> finite;
  std::size_t count = 0;
  // The detector gets runs: a non-finite value or a step back ends one. Usually the batch is one run.
  for (std::size_t at = 0; at != samples.size();) {
    if (setback_ && samples[at].step >= setback_->from) step_ahead_again();
    const std::size_t run_start = at;
    const auto is_ahead = [&](const Sample& sample) { return sample.step >= setback_->from; };
    const std::size_t end =
        setback_
            ? static_cast<std::size_t>(std::ranges::find_if(samples.subspan(at), is_ahead) - samples.begin())
            : samples.size();
    std::int64_t step = last_step_;
    for (; at != end && std::isfinite(samples[at].value) && samples[at].step >= step; ++at) {
      step = samples[at].step;
      finite[count++] = samples[at].value;
    }
    last_step_ = step;
    detect(std::span{finite}.subspan(count - (at - run_start), at - run_start), &samples[run_start], found);
    if (setback_ && rows_ > setback_->row + most_late_rows) setback_.reset();
    if (at == end) continue;

    const Sample& sample = samples[at];
    const auto epoch = std::ranges::upper_bound(epochs, at != 0 ? samples[at - 1].order : last_order_);
    const bool begins_epoch = epoch != epochs.end() && *epoch <= sample.order;
    if (sample.step < last_step_ && sample.step != unknown && !begins_epoch) step_back(sample.step);
    last_step_ = sample.step;
    if (!std::isfinite(sample.value)) add_nonfinite(samples[at++], found);
  }

  last_order_ = samples.back().order;
  data_.latest = samples.back().value;
  data_.latest_time = samples.back().time;
  if (count != 0) add_statistics({finite.data(), count});
}

void SeriesState::look_at_first_steps(std::span<const Sample> samples) {
  const std::size_t at = spacing_row - rows_;
  if (!detector_ || at >= samples.size()) return;
  const std::int64_t before = at != 0 ? samples[at - 1].step : last_step_;
  if (before != unknown && static_cast<double>(samples[at].step) - static_cast<double>(before) >= rare_steps)
    detector_->expect_few();
}

void SeriesState::add_statistics(std::span<const double> values) {
  const simd::Moments moments = kernels_.moments(values.data(), values.size());
  std::span unrefined = values;
  if (data_.fits_window() && data_.moments.count + values.size() > data_.window.length()) {
    std::vector<double> first = data_.window.values();
    unrefined = values.subspan(data_.window.length() - first.size());
    first.insert(first.end(), values.begin(), unrefined.begin());
    data_.fine = FineHistogram::of(first);
  }
  if (data_.fine) data_.fine->add(unrefined);
  data_.moments.merge(moments);
  data_.sketch.add(values, kernels_, {moments.min, moments.max});
  data_.window.append(values);
  for (std::span rest = values; !rest.empty();) {
    const std::size_t count = std::min(rest.size(), data_.outline.room());
    data_.outline.add(count == values.size() ? moments.mean() : mean_of(rest.first(count)), count);
    rest = rest.subspan(count);
  }
  data_.is_too_short = data_.is_too_short && data_.moments.count <= detector_->warm_up();
}

void SeriesState::add_places(std::span<const Sample> samples) {
  const Sample& last = samples.back();
  data_.place_kind = last.step != unknown   ? PlaceKind::step
                     : last.time != unknown ? PlaceKind::time
                                            : PlaceKind::row;
  std::array<std::int64_t, max_batch> places;
  std::size_t count = 0;
  auto row = static_cast<std::int64_t>(rows_);
  for (const Sample& sample : samples) {
    places[count] = sample.step != unknown ? sample.step : sample.time != unknown ? sample.time : row;
    count += std::isfinite(sample.value) ? 1U : 0U;
    ++row;
  }
  data_.places->append({places.data(), count});
}

void SeriesState::detect(std::span<const double> values, const Sample* samples,
                         std::vector<FoundAnomaly>& found) {
  if (values.empty()) return;
  alarms_.clear();
  if (detector_) detector_->scan(values, alarms_);
  for (detect::LimitWatch& limit : limits_) limit.scan(values, alarms_);
  if (!limits_.empty()) std::ranges::stable_sort(alarms_, {}, &detect::Alarm::index);
  for (const detect::Alarm& alarm : alarms_) {
    const Sample& sample = samples[alarm.index];
    found.push_back({sample.order, make_anomaly(data_.key, data_.unit, alarm, sample, rows_ + alarm.index)});
    data_.last_alarm = {rows_ - data_.nonfinite + alarm.index, sample.value, alarm.confidence};
  }
  rows_ += values.size();
  nonfinite_run_ = 0;
}

void SeriesState::step_back(std::int64_t to) {
  const std::uint64_t steps = static_cast<std::uint64_t>(last_step_) - static_cast<std::uint64_t>(to);
  if (steps <= late_steps_) return;
  if (rows_ >= first_row_for_rollback_) {
    if (detector_) {
      setback_.emplace(Setback{detector_, last_step_, steps, rows_});
      detector_->restart();
    }
    first_row_for_nonfinite_ = 0;
  }
  first_row_for_rollback_ = rows_ + fewest_rows_between_rollbacks;
}

void SeriesState::step_ahead_again() {
  if (rows_ <= setback_->row + most_late_rows) {
    detector_.swap(setback_->detector);
    late_steps_ = std::max(late_steps_, std::min(setback_->steps, most_late_rows));
  }
  setback_.reset();
}

bool SeriesState::is_past_a_limit(double value) const noexcept {
  return std::ranges::any_of(limits_, [&](const detect::LimitWatch& limit) {
    return limit.is_on_single_values() && limit.is_past(value);
  });
}

void SeriesState::add_nonfinite(const Sample& sample, std::vector<FoundAnomaly>& found) {
  const std::uint64_t critical_run = !is_gradient_norm_         ? 1
                                     : rows_ == data_.nonfinite ? critical_first_norm_run
                                                                : critical_norm_run;
  if (++nonfinite_run_ >= critical_run) {
    constexpr double none = std::numeric_limits<double>::quiet_NaN();
    const detect::Finding finding =
        is_gradient_norm_ ? detect::Finding::nonfinite_run : detect::Finding::nonfinite;
    const detect::Alarm alarm{
        0, finding, Severity::critical, {none, none}, 1, 0, static_cast<double>(nonfinite_run_)};
    if (rows_ >= first_row_for_nonfinite_)
      found.push_back({sample.order, make_anomaly(data_.key, data_.unit, alarm, sample, rows_)});
    first_row_for_nonfinite_ = rows_ + 1 + nonfinite_quiet_rows;
  }
  ++data_.nonfinite;
  ++rows_;
}

}  // namespace ringtap::analysis
