#include "analysis/series.hpp"

#include <array>
#include <cmath>

#include "detect/numbers.hpp"
#include "explain/explain.hpp"

namespace ringtap::analysis {
namespace {

Anomaly make_anomaly(const SeriesData& series, const Sighting& sighting) {
  const auto& [alarm, sample, row, position] = sighting;
  Anomaly anomaly{series.key.name,
                  series.key.labels,
                  explain::kind_of(alarm.finding),
                  detect::severity_of(alarm.harm),
                  row,
                  sample.known_step(),
                  sample.known_time(),
                  sample.value,
                  alarm.expected,
                  alarm.confidence,
                  ""};
  if (series.unit == "s" && anomaly.expected.low < 0 && anomaly.value >= 0)
    anomaly.expected.low = 0;  // no duration is negative
  anomaly.message = explain::message_for(anomaly, alarm, series.role, series.unit);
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
  if (later.moments.count + later.nonfinite != 0) latest = later.latest;
  nonfinite += later.nonfinite;
  moments.merge(later.moments);
  sketch.merge(later.sketch);
  outline.append(later.outline);
  is_too_short &= later.is_too_short;
}

SeriesState::SeriesState(SeriesIndex index, core::SeriesKey key, std::string_view unit, const Watch& watch,
                         std::size_t window, bool may_keep_places, const simd::Kernels& kernels)
    : kernels_{kernels},
      index_{index},
      data_{std::move(key), std::string{unit}, watch.preset,
            watch.role,     watch.ratio_limit, Window<double>{window}},
      watcher_{watch, window, kernels} {
  if (may_keep_places && data_.has_patterns()) data_.places.emplace(window);
  data_.is_too_short = watcher_.is_too_short();
}

void SeriesState::add(std::span<const Sample> samples, const Surroundings& around,
                      std::vector<FoundAnomaly>& found) {
  data_.sketch.prefetch();
  data_.window.prefetch(samples.size());
  std::array<double, max_batch> finite;
  std::vector<Sighting> seen;
  const std::size_t count = watcher_.add(samples, around, finite.data(), seen);
  tell(seen, found);

  if (data_.places) add_places(samples, count == samples.size());
  data_.nonfinite += samples.size() - count;
  data_.latest = samples.back().value;
  data_.latest_time = samples.back().time;
  data_.is_too_short = data_.is_too_short && watcher_.is_too_short();
  if (count == 0) return;
  const simd::Moments moments = kernels_.moments(finite.data(), count);
  add_statistics({finite.data(), count}, moments);
  if (timeline_) add_to_timeline(samples, moments);
}

void SeriesState::compare_with(const EarlierAttempts& attempts, const Company& company,
                               std::vector<FoundAnomaly>& found) {
  std::vector<Sighting> seen;
  watcher_.compare_with(attempts, data_.key, company, seen);
  tell(seen, found);
}

void SeriesState::tell(const std::vector<Sighting>& seen, std::vector<FoundAnomaly>& found) {
  for (const Sighting& each : seen) {
    found.push_back({each.sample.order, make_anomaly(data_, each), Origin{index_, each.alarm}});
    if (std::isfinite(each.sample.value))
      data_.last_alarm = {each.position, each.sample.value, each.alarm.confidence};
  }
}

void SeriesState::add_statistics(std::span<const double> values, const simd::Moments& moments) {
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
    data_.outline.add(count == values.size() ? moments.mean() : detect::mean_of(rest.first(count)), count);
    rest = rest.subspan(count);
  }
}

// The batch of a fast series is mostly one cell, whose totals are known.
void SeriesState::add_to_timeline(std::span<const Sample> samples, const simd::Moments& moments) {
  detect::Timeline& timeline = *timeline_;
  const Sample& front = samples.front();
  if (const auto count = static_cast<double>(moments.count);
      moments.count == samples.size() && samples.back().time < detect::Timeline::end_of_cell(front.time)) {
    return timeline.add({front.time, front.order, samples.back().order, front.value, count,
                         moments.mean() * count, moments.max});
  }
  for (auto sample = samples.begin(); sample != samples.end();) {
    const auto [value, step, time, order] = *sample++;
    if (!std::isfinite(value)) continue;
    detect::Timeline::Cell cell{time, order, order, value, 1, value, value};
    for (const std::int64_t end = detect::Timeline::end_of_cell(time);
         sample != samples.end() && sample->time < end && std::isfinite(sample->value); ++sample)
      cell.add({sample->time, sample->order, sample->order, sample->value, 1, sample->value, sample->value});
    timeline.add(cell);
  }
}

void SeriesState::add_places(std::span<const Sample> samples, bool are_finite) {
  const Sample& last = samples.back();
  data_.place_kind = last.step != unknown   ? PlaceKind::step
                     : last.time != unknown ? PlaceKind::time
                                            : PlaceKind::row;
  std::array<std::int64_t, max_batch> places;
  std::size_t count = 0;
  auto row = static_cast<std::int64_t>(data_.moments.count + data_.nonfinite);
#pragma GCC unroll 4
  for (const Sample& sample : samples) {
    if (are_finite || std::isfinite(sample.value))
      places[count++] = sample.step != unknown ? sample.step : sample.time != unknown ? sample.time : row;
    ++row;
  }
  data_.places->append({places.data(), count});
}

}  // namespace ringtap::analysis
