#include "detect/curve.hpp"

#include "detect/start_test.hpp"

namespace ringtap::detect {

Curve::Curve(const CurveKind& kind, double threshold) noexcept
    : kind_{kind}, threshold_{threshold}, sign_{is_score() ? -1.0 : 1.0} {
  if (!must_fall()) progress_.give_up();
}

void Curve::restart() noexcept {
  forecast_.forget_level();
  spikes_.end_run();
  stuck_ = {};
  zero_at_ = -infinity;
  sudden_ = lasting_ = {};
  drift_ = {};
  progress_.give_up();
  trail_ = Trail{drift::longest_stride};
  if (forecast_.age() < forecast::youngest) forecast_ = {};
}

void Curve::set_cadence(const Cadence& cadence) noexcept {
  steps_per_sample_ = cadence.steps_per_sample;
  if (!cadence.expects_progress) progress_.give_up();
}

std::size_t Curve::warm_up() noexcept { return static_cast<std::size_t>(forecast::youngest); }

RINGTAP_INLINE bool Curve::has_forecast() const noexcept {
  return forecast_.age() >= forecast::youngest && forecast_.has_level();
}

bool Curve::is_about_zero() const noexcept { return began_at_zero_ || samples_ - zero_at_ < zero::memory; }

// What a rise is a share of. A reward's zero is arbitrary, so for a score all that it has gained counts too.
double Curve::scale_at(double level) const noexcept {
  return std::max(std::abs(level), is_score() ? start_ - level : 0) + tiniest;
}

bool Curve::matters(double area, double rise, double scale) const noexcept {
  const bool is_erratic = is_about_zero() && !may_rise();
  return area > threshold_ * (is_erratic ? auxiliary::least_area : kind_.least_area) * scale &&
         rise > (is_erratic ? auxiliary::least_rise : kind_.least_rise) * scale;
}

Range Curve::as_given(Range range) const noexcept {
  return is_score() ? Range{0 - range.high, 0 - range.low} : range;  // and never -0
}

Range Curve::expected() const noexcept {
  const double margin = forecast::clip * forecast_.sigma();
  return has_forecast() ? as_given({forecast_.next() - margin, forecast_.ceiling() + margin})
                        : Range{-infinity, infinity};
}

bool Curve::is_wild(double value) const noexcept {
  const double rise = sign_ * value - forecast_.ceiling();
  return has_forecast() && rise > threshold_ * spikes_.lone_rise(forecast_.sigma()) &&
         matters(rise, rise, std::max(scale_at(forecast_.ceiling()), forecast_.sigma()));
}

RINGTAP_INLINE void Curve::update(double value, Result& alarm) noexcept {
  ++samples_;
  if (RINGTAP_UNLIKELY(stuck_.add(value))) watch_repeat(value, alarm);
  if (RINGTAP_UNLIKELY(value <= 0) && !is_score()) {
    watch_zero(value, alarm);
    if (value == 0) return;  // as for a batch with every token masked: no point of the curve
  }
  if (RINGTAP_UNLIKELY(trail_.stride() == 1)) watch_start(value, alarm);
  if (RINGTAP_LIKELY(has_forecast())) {
    if (RINGTAP_UNLIKELY(spikes_.add(value, forecast_.ceiling(), forecast_.sigma()))) {
      watch_spike(value, alarm);
    } else if (RINGTAP_UNLIKELY(sudden_.is_open())) {
      sudden_.add_calm(1, calm_samples_at(samples_));
    }
  }
  if (RINGTAP_UNLIKELY(forecast_.learn(value))) spikes_.end_run();
  if (RINGTAP_UNLIKELY(trail_.add(value))) watch_trail(alarm);
}

// Most samples of a long run set off nothing, and for those update() comes to this, with its state in
// registers. Returns how many it has taken.
std::size_t Curve::coast(std::span<const double> values) noexcept {
  if (!forecast_.is_mature() || trail_.stride() == 1 || sudden_.is_open() || spikes_.is_running() ||
      stuck_.run() != 1)
    return 0;
  Forecast forecast = forecast_;
  SpikeTest spikes = spikes_;
  double last = stuck_.last();
  double sum = trail_.sum();
  const double sign = sign_;
  const double floor = is_score() ? -infinity : 0;
  std::size_t taken = 0;
  for (const std::size_t most = std::min(values.size(), trail_.room() - 1); taken != most; ++taken) {
    const double value = sign * capped(values[taken]);
    const double cusum = spikes.cusum_after(value - forecast.ceiling(), forecast.sigma());
    if (value == last || value <= floor || SpikeTest::is_run(cusum) || !forecast.learn_if_usual(value)) break;
    spikes.stay_calm(cusum);
    sum += last = value;
  }
  if (taken == 0) return 0;
  forecast_ = forecast;
  spikes_ = spikes;
  stuck_.move_to(last);
  trail_.add(taken, sum);
  samples_ += static_cast<double>(taken);
  return taken;
}

std::optional<Alarm> Curve::add(double value) noexcept {
  Result alarm;
  update(sign_ * capped(value), alarm);
  return alarm;
}

void Curve::scan(std::span<const double> values, std::vector<Alarm>& alarms) {
  Result alarm;
  for (std::size_t i = 0; (i += coast(values.subspan(i))) != values.size(); ++i) {
    update(sign_ * capped(values[i]), alarm);
    if (RINGTAP_LIKELY(!alarm)) continue;
    alarms.emplace_back(*alarm).index = i;
    alarm.reset();
  }
}

// What is sudden may last, and what lasts may quicken. That is the same fault.
void Curve::tell(Incident& incident, const Alarm& found, Result& alarm) noexcept {
  if (!lasting_.is_open()) {
    normal_ = found.before;
    normal_scale_ = std::max(scale_at(normal_), forecast_.sigma());
  }
  if (!incident.add(found.harm)) return;
  (&incident == &sudden_ ? lasting_ : sudden_).add(found.harm);
  alarm = found;
  alarm->expected = as_given(found.expected);
  alarm->before = 0 + sign_ * found.before;
  alarm->now = 0 + sign_ * found.now;
}

// Until the curve has come back from a fault, a spike is more of that fault, and is measured from before it.
void Curve::tell_spike(double value, double base, double scale, Range expected, double evidence,
                       Result& alarm) noexcept {
  const bool goes_on = lasting_.is_open() && base - normal_ > kind_.least_rise * normal_scale_;
  if (!goes_on && !sudden_.is_open()) ++spike_count_;
  const double harm =
      (goes_on ? (value - normal_) / normal_scale_ : (value - base) / scale) / kind_.medium_rise;
  tell(goes_on ? lasting_ : sudden_, {Finding::spike, harm, expected, confidence_of(evidence), base, value},
       alarm);
  // Modest spikes that keep coming are its nature, as where a running mean starts again with each epoch.
  if (spike_count_ > 1 && severity_of(harm) != Severity::critical) spikes_.expect_peak(value - base);
}

// A curve that comes to rest at its best has converged, or is logged with few digits. One that has never
// moved is for the test of progress.
void Curve::watch_repeat(double value, Result& alarm) noexcept {
  if (may_rise() || is_about_zero() || stuck_.longest() == 0 || !stuck_.has_stuck(threshold_)) return;
  const std::span points = trail_.points();
  const auto stuck_points = static_cast<std::size_t>(stuck_.run() / trail_.stride());
  if (points.size() <= stuck_points) return;
  const std::span earlier = points.first(points.size() - stuck_points);
  const double before = trail_.level(earlier.size(), (earlier.size() + 1) / 2);
  const bool is_worse = value - before > kind_.least_rise * scale_at(before);
  const auto [low, high] = std::ranges::minmax(earlier.last(std::min(earlier.size(), warm_up())));
  const bool has_frozen = must_fall() && stuck_.has_seldom_repeated() && value > zero::least_level * start_ &&
                          high - low > stuck::least_range * std::abs(value);
  if (!is_worse && !has_frozen) return;
  tell(lasting_,
       {Finding::stuck, harm_of(Severity::high), as_given(expected()), 1, before, value, stuck_.run()},
       alarm);
}

void Curve::watch_zero(double value, Result& alarm) noexcept {
  began_at_zero_ |= samples_ == 1 && value == 0;
  const double level = forecast_.ceiling();
  if (value < 0) {
    const double near_zero = has_forecast() ? spike::lone_sigmas * forecast_.sigma() : 0;
    if (forecast_.has_level() && level >= -near_zero) zero_at_ = samples_;  // not as a log-likelihood may be
    return;
  }
  if (began_at_zero_ && stuck_.longest() == 0 && progress_.is_due(samples_, steps_per_sample_)) {
    progress_.give_up();
    tell(lasting_, {Finding::no_progress, harm_of(Severity::medium), {0, infinity}, 1, 0, 0, samples_},
         alarm);
  }
  if (!is_about_zero()) {
    if (stuck_.run() < (has_forecast() ? zero::samples : stuck::samples)) return;
    // It has not just fallen below the last digit that is logged.
    const double least = stuck_.has_seldom_repeated() ? zero::least_level : std::sqrt(zero::least_level);
    if (level > least * start_ && !may_rise())
      tell(sudden_, {Finding::collapse, harm_of(Severity::critical), expected(), 1, level}, alarm);
  }
  zero_at_ = samples_;
}

void Curve::watch_start(double value, Result& alarm) noexcept {
  const std::span points = trail_.points();
  if (points.size() < 2) start_ = points.empty() ? value : std::max(start_, value);
  std::optional<Jump> jump = find_jump_over_noise(trail_, value, threshold_);
  if (!jump && kind_.has_zero && !is_about_zero() && sign_ * value > 0)
    jump = find_gross_jump(points, value, must_fall(), threshold_ * std::max(1.0, kind_.least_area / 2));
  if (!jump) return;
  const double rise = value - jump->level;
  const double scale = std::max(scale_at(jump->level), jump->sigma);
  if (!matters(rise, rise, scale)) return;
  tell_spike(value, jump->level, scale, {std::min(points.back(), jump->level), jump->level + jump->allowed},
             rise / (jump->allowed + tiniest), alarm);
}

void Curve::watch_spike(double value, Result& alarm) noexcept {
  const double rise = value - spikes_.base();
  const double margin = forecast::clip * spikes_.sigma();
  const double scale = std::max(scale_at(spikes_.base()), spikes_.sigma());
  // Around zero a loss wanders by nature, so there a run proves nothing.
  double evidence = spikes_.evidence_of_one();
  if (!is_about_zero())
    evidence = std::max(evidence / skew_of(spikes_.sigma(), scale), spikes_.evidence_of_run());
  evidence /= threshold_;
  if (evidence <= 1 || rise <= margin) return sudden_.add_calm(1, calm_samples_at(samples_));
  if (!matters(spikes_.area(), rise, scale)) return sudden_.disturb();
  tell_spike(value, spikes_.base(), scale, {spikes_.base() - margin, spikes_.base() + margin}, evidence,
             alarm);
  spikes_.end_run();
}

void Curve::watch_trail(Result& alarm) noexcept {
  spikes_.forget(trail_.stride(), samples_);
  if (may_rise() || is_about_zero()) {
    drift_ = {};
    progress_.give_up();
    const bool is_far_up = trail_.points().back() - normal_ > auxiliary::least_area * normal_scale_;
    return sudden_.is_open() || is_far_up ? lasting_.disturb() : lasting_.add_calm(1, policy::calm_samples);
  }
  drift_.follow(trail_);
  const double scale = scale_at(drift_.best());
  // A reward swings as it climbs, so only what it has held for a while counts as gained.
  const double gain_undone = kind_.has_zero ? drift::gain_undone : 1;
  if (auto found = drift_.judge(trail_, scale, kind_.least_rise, gain_undone, threshold_)) {
    // A learning rate's cycle can double a small loss, and undo little of what the run has gained.
    const double rise = found->now - found->before;
    const double gained = is_score() ? 0 : start_ - found->before;
    found->harm = std::max(harm_of(Severity::medium), rise / std::max(scale, gained) / kind_.medium_rise);

    return tell(lasting_, *found, alarm);
  }
  if (auto found = progress_.judge(trail_, start_, forecast_.sigma(), steps_per_sample_))
    return tell(lasting_, *found, alarm);
  if (!lasting_.is_open() || trail_.points().size() < warm_up()) return;
  const double near_best = kind_.least_rise * scale + drift::sigmas / 2 * trail_.noise();
  if (sudden_.is_open() || trail_.points().back() - drift_.best() > near_best) return lasting_.disturb();
  lasting_.add_calm(1, policy::calm_samples);
}

}  // namespace ringtap::detect
