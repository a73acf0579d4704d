#include "analysis/watcher.hpp"

#include <cmath>

#include "analysis/prefetch.hpp"
#include "detect/gauge.hpp"

namespace ringtap::analysis {
namespace {

// Non-finite values closer together than this are one incident.
constexpr std::uint64_t nonfinite_quiet_rows = 100;

// With fp16, a loss scaler overflows a gradient now and then on purpose, and some 16 times at the start.
constexpr std::uint64_t critical_norm_run = 4;
constexpr std::uint64_t critical_first_norm_run = 24;

// A series' cadence is that of its second and third samples, as its first may be of step 1.
constexpr std::uint64_t cadence_row = 2;
constexpr double steps_per_epoch = 100;   // at least, where only epochs are known
constexpr double slow_nanoseconds = 5e9;  // samples this far apart, with no steps, are taken for epochs

// A loss that begins later than this has had its first fall unseen.
constexpr double most_missed_samples = 10;

// Steps that go back more often than this are threads taking turns, and not rollbacks. Restarting the
// detector each time would blind it.
constexpr std::uint64_t fewest_rows_between_rollbacks = 8;

// Nor was it a rollback if the steps are back where they were within this many samples.
constexpr std::uint64_t most_late_rows = 16;

constexpr std::size_t resumed_samples = 8;  // then the detector judges by itself

constexpr std::uint64_t pace_samples = 64;
constexpr std::size_t kept_paces = 2 + Watcher::max_batch / pace_samples;

// What the detectors use for each sample is at their start. A long batch ends a period or a block of theirs,
// which reads the rest.
constexpr std::size_t busy_detector_bytes = 384;
constexpr std::size_t detector_bytes = sizeof(detect::Gauge);  // the largest
constexpr std::size_t long_batch = 32;

std::size_t opening_length(const Watch& watch) noexcept {
  const bool is_gauge = watch.role >= SeriesRole::gauge && watch.role != SeriesRole::counter;
  return !watch.has_role_detector() ? 0
         : watch.is_loss()          ? resumed_samples
         : is_gauge                 ? detect::Gauge::warm_up()
                                    : 0;
}

double distance(std::int64_t from, std::int64_t to) noexcept {
  return from != unknown && to != unknown ? static_cast<double>(to) - static_cast<double>(from) : 0;
}

}  // namespace

Watcher::Watcher(Watch watch, std::size_t window, const simd::Kernels& kernels)
    : detector_{make_detector(watch, kernels, window)},
      opening_left_{opening_length(watch)},
      awaits_attempts_{watch.is_loss()},
      watch_{std::move(watch)},
      trace_{watch_.is_loss() ? std::make_unique<LossTrace>() : nullptr} {
  for (const detect::Bound& bound : watch_.bounds) limits_.emplace_back(bound, window);
  if (watch_.role == SeriesRole::duration && watch_.has_role_detector()) paces_.resize(kept_paces);
}

std::size_t Watcher::add(std::span<const Sample> samples, const Surroundings& around, double* finite,
                         std::vector<Sighting>& seen) {
  if (detector_)
    prefetch(detector_.get(), samples.size() < long_batch ? busy_detector_bytes : detector_bytes);
  if (rows_ <= cadence_row) set_cadence(samples);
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
    const double* const values = finite + count;
    std::int64_t step = last_step_;
    for (; at != end && std::isfinite(samples[at].value) && samples[at].step >= step; ++at) {
      step = samples[at].step;
      finite[count++] = samples[at].value;
    }
    last_step_ = step;
    if (at != run_start) watch_run(samples.subspan(run_start, at - run_start), values, around, seen);
    if (setback_ && rows_ > setback_->row + most_late_rows) setback_.reset();
    if (at == end) continue;

    const Sample& sample = samples[at];
    if (sample.step < last_step_ && sample.step != unknown) {
      const auto epoch =
          std::ranges::upper_bound(around.epochs, at != 0 ? samples[at - 1].order : last_order_);
      if (epoch == around.epochs.end() || *epoch > sample.order) {
        step_back(sample.step);
      } else if (trace_) {
        trace_->note_cycle();
      }
    }
    last_step_ = sample.step;
    if (!std::isfinite(sample.value)) add_nonfinite(samples[at++], seen);
  }
  last_order_ = samples.back().order;
  return count;
}

void Watcher::set_cadence(std::span<const Sample> samples) {
  for (std::uint64_t row = rows_; const Sample& sample : samples) {
    if (row == 0) first_step_ = sample.step;
    if (row == cadence_row && detector_) {
      const bool is_slow = sample.step == unknown && distance(second_.time, sample.time) >= slow_nanoseconds;
      const double steps = std::max(1.0, distance(second_.step, sample.step));
      const bool begins_midway = distance(0, first_step_) > most_missed_samples * steps;
      detector_->set_cadence({watch_.is_per_epoch || is_slow ? std::max(steps, steps_per_epoch) : steps,
                              watch_.expects_progress && !begins_midway});
    }
    if (row++ >= cadence_row) break;
    second_ = {sample.step, sample.time};
  }
}

void Watcher::watch_run(std::span<const Sample> samples, const double* values, const Surroundings& around,
                        std::vector<Sighting>& seen) {
  remember(samples);
  const std::size_t first_seen = seen.size();
  if (resumed_from_) check_resume(around.company, seen);

  const auto place = [&](std::size_t i) { return Placed{samples[i], rows_ + i, finite_rows_ + i}; };
  const std::size_t excused = std::exchange(is_excused_, false) ? 1 : 0;
  if (excused != 0) excused_row_ = rows_;
  alarms_.clear();
  if (detector_) detector_->scan({values + excused, samples.size() - excused}, alarms_);
  for (const detect::Alarm& alarm : alarms_) {
    const Placed now = place(alarm.index + excused);
    const auto earlier = std::ranges::find(opening_, now.position - alarm.hindsight, &Placed::position);
    weigh(alarm, earlier != opening_.end() ? *earlier : now, around, seen);
  }
  alarms_.clear();
  for (detect::LimitWatch& limit : limits_) limit.scan({values, samples.size()}, alarms_);
  for (const detect::Alarm& alarm : alarms_)
    seen.push_back({alarm, samples[alarm.index], rows_ + alarm.index, finite_rows_ + alarm.index});
  if (seen.size() > first_seen + 1)
    std::ranges::stable_sort(std::span{seen}.subspan(first_seen), {}, &Sighting::row);

  if (!opening_.empty() && opening_left_ == 0 && !awaits_attempts_) opening_ = std::vector<Placed>{};
  rows_ += samples.size();
  finite_rows_ += samples.size();
  nonfinite_run_ = 0;
}

void Watcher::remember(std::span<const Sample> samples) {
  if (trace_) trace_->add(samples);
  for (std::size_t i = 0; opening_left_ != 0 && i != samples.size(); ++i, --opening_left_)
    opening_.push_back({samples[i], rows_ + i, finite_rows_ + i});
  if (paces_.empty()) return;
  for (std::size_t i = -finite_rows_ % pace_samples; i < samples.size(); i += pace_samples)
    paces_[(finite_rows_ + i) / pace_samples % kept_paces] = {samples[i].step, samples[i].time};
}

void Watcher::weigh(detect::Alarm alarm, const Placed& at, const Surroundings& around,
                    std::vector<Sighting>& seen) const {
  if (watch_.has_role_detector()) {
    if (alarm.finding == detect::Finding::drift && trace_ && around.training_loss != nullptr)
      weigh_overfit(alarm, *trace_, *around.training_loss, at.sample.order, at.position + 1);
    if (!weigh_role(alarm, watch_, around.company.makes_minor(watch_, at.sample.order)) ||
        !weigh_time(alarm, watch_, period_at(at), around.company.has_whole_of(watch_, at.sample.order)))
      return;
  }
  seen.push_back({alarm, at.sample, at.row, at.position});
}

// A scope has a sample each time that it runs. Another duration is taken to be of each step, however seldom
// it is logged.
std::optional<double> Watcher::period_at(const Placed& at) const noexcept {
  if (paces_.empty()) return std::nullopt;
  const std::uint64_t pace = std::max<std::uint64_t>(at.position / pace_samples, 1) - 1;
  const Pace& earlier = paces_[pace % kept_paces];
  const double seconds = distance(earlier.time, at.sample.time) / 1e9;
  const auto samples = static_cast<double>(at.position - pace * pace_samples);
  const double steps = distance(earlier.step, at.sample.step);
  if (seconds <= 0 || (!watch_.is_scope && steps <= 0)) return std::nullopt;
  return seconds / (watch_.is_scope ? samples : std::max(samples, steps));
}

std::optional<std::int64_t> Watcher::awaited_step() const noexcept {
  if (!awaits_attempts_ || opening_.empty() || opening_.front().sample.step < LossTrace::earliest_step)
    return std::nullopt;
  return opening_.front().sample.step;
}

void Watcher::compare_with(const EarlierAttempts& attempts, const core::SeriesKey& key,
                           const Company& company, std::vector<Sighting>& seen) {
  const std::optional<std::int64_t> step = awaited_step();
  if (!step) return;
  awaits_attempts_ = false;
  for (auto attempt = attempts.begin(); !resumed_from_ && attempt != attempts.end(); ++attempt) {
    if (const auto found = attempt->find(key); found != attempt->end())
      resumed_from_ = found->second.before_step(*step);
  }
  if (resumed_from_) check_resume(company, seen);
}

void Watcher::check_resume(const Company& company, std::vector<Sighting>& seen) {
  std::array<double, resumed_samples> values{};
  std::ranges::transform(opening_, values.begin(), [](const Placed& each) { return each.sample.value; });
  while (resumed_from_ && compared_ != opening_.size()) {
    const Placed& at = opening_[compared_++];
    const auto alarm =
        detect::judge_resume(*resumed_from_, {values.data(), compared_}, watch_.threshold.value_or(1));
    if (alarm) weigh(*alarm, at, {{}, company, nullptr}, seen);
    if (alarm || compared_ == resumed_samples) resumed_from_.reset();
  }
}

void Watcher::step_back(std::int64_t to) {
  const std::uint64_t steps = static_cast<std::uint64_t>(last_step_) - static_cast<std::uint64_t>(to);
  if (steps <= late_steps_) return;
  if (rows_ >= first_row_for_rollback_) {
    if (detector_) {
      setback_.emplace(Setback{detector_, last_step_, steps, rows_});
      detector_->restart();
    }
    first_row_for_nonfinite_ = 0;
    opening_.clear();
    opening_left_ = opening_length(watch_);
    awaits_attempts_ = false;
    compared_ = 0;
    resumed_from_ = trace_ && steps > most_late_rows ? trace_->before_step(to) : std::nullopt;
  }
  first_row_for_rollback_ = rows_ + fewest_rows_between_rollbacks;
}

void Watcher::step_ahead_again() {
  if (rows_ <= setback_->row + most_late_rows) {
    detector_.swap(setback_->detector);
    late_steps_ = std::max(late_steps_, std::min(setback_->steps, most_late_rows));
    resumed_from_.reset();
  }
  setback_.reset();
}

bool Watcher::is_past_a_limit(double value) const noexcept {
  return std::ranges::any_of(limits_, [&](const detect::LimitWatch& limit) {
    return limit.is_on_single_values() && limit.is_past(value);
  });
}

void Watcher::add_nonfinite(const Sample& sample, std::vector<Sighting>& seen) {
  const std::uint64_t critical_run = !watch_.may_overflow ? 1
                                     : finite_rows_ == 0  ? critical_first_norm_run
                                                          : critical_norm_run;
  if (++nonfinite_run_ >= critical_run) {
    constexpr double none = std::numeric_limits<double>::quiet_NaN();
    const detect::Alarm alarm{
        .finding = watch_.may_overflow ? detect::Finding::nonfinite_run : detect::Finding::nonfinite,
        .harm = detect::harm_of(Severity::critical),
        .expected = {none, none},
        .samples = static_cast<double>(nonfinite_run_)};
    if (rows_ >= first_row_for_nonfinite_) seen.push_back({alarm, sample, rows_, finite_rows_});
    first_row_for_nonfinite_ = rows_ + 1 + nonfinite_quiet_rows;
  }
  ++rows_;
}

}  // namespace ringtap::analysis
