#include "detect/loss_detector.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

namespace ringtap::detect {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// The forecast's gains, once mature. Until then they are those of a least-squares line through all the
// samples so far, which reach these floors at about the 80th.
constexpr double level_gain = 0.05;
constexpr double trend_gain = 0.001;
constexpr double sigma_gain = 0.01;
constexpr double average_gain = 0.05;
constexpr int mature_age = 100;

constexpr double sigma_per_mean_deviation = 1.2533;  // sqrt(pi / 2), for Gaussian noise
constexpr double learning_clip = 3;                  // sigmas: one wild value teaches little
constexpr int run_that_moves_the_level = 12;         // clipped residuals in a row: the curve is elsewhere now

constexpr int youngest_clipped = 5;    // samples: before this, sigma means nothing
constexpr int youngest_judged = 20;    // and before this, too little
constexpr int anchoring_samples = 10;  // a level that rests on fewer is too rough for the CUSUM

constexpr double cusum_clip = 4;  // sigmas: so it takes six bad steps, and one or two are no spike
constexpr double cusum_slack = 1;
constexpr double cusum_limit = 16;
constexpr double lone_spike = 20;  // sigmas: unless one is this bad
constexpr int quiet_samples = 100;
constexpr int rare_quiet_samples = 16;
constexpr double critical_rise = 0.1;  // of the forecast

constexpr int slow_samples = 500;
constexpr double drift_rise = 0.02;  // of the minimum
// The slow mean of pure noise wanders by sigma / sqrt(2 * 500), and over a long run its highs and lows
// lie ten times that apart. So on a noisy loss, or one near zero, 2% is not enough.
constexpr double drift_sigmas = 0.4;

constexpr int young_samples = 300;       // until sigma has forgotten the steep beginning
constexpr int short_run_samples = 1000;  // until the slow mean can show a drift
constexpr int most_rare_samples = 5000;  // with this many, a loss is judged as any other

constexpr double drop_undone = 0.5;  // the share of a drop that may be lost again

constexpr int collapsed_zeros = 3;  // in a row: one is a batch with every token masked
constexpr int hovering_samples = 1000;

// A residual this small, relative to the value, is the forecast's own rounding error.
constexpr double rounding = 1e-12;

}  // namespace

void LossDetector::scan(std::span<const double> values, std::vector<Alarm>& alarms) {
  std::optional<Alarm> alarm;
  for (std::size_t i = 0; (i += model_.coast(values.subspan(i))) != values.size(); ++i) {
    model_.update(values[i], alarm);
    if (RINGTAP_LIKELY(!alarm)) continue;
    alarms.emplace_back(*alarm).index = i;
    alarm.reset();
  }
}

std::optional<Alarm> LossModel::add(double value) noexcept {
  std::optional<Alarm> alarm;
  update(value, alarm);
  return alarm;
}

// The noise is the same after a rollback, so sigma stays, and a second fault is seen at once.
void LossModel::restart() noexcept {
  level_age_ = 0;
  trend_ = 0;
  quiet_ = 0;
  slow_age_ = 0;
  drifting_ = false;
  recent_ = {};
  if (zero_run_ >= collapsed_zeros && !began_at_zero_) zero_run_ = hovering_ = 0;
}

std::size_t LossModel::warm_up() const noexcept { return is_rare_ ? RecentLosses::warm_up : youngest_judged; }

Range LossModel::expected() const noexcept {
  const double margin = age_ >= youngest_judged && level_age_ != 0 ? learning_clip * sigma_ : infinity;
  return {level_ + trend_ - margin, level_ + trend_ + margin};
}

bool LossModel::is_wild(double value) const noexcept {
  const double forecast = level_ + trend_;
  return age_ >= (began_at_zero_ ? mature_age : youngest_judged) && level_age_ != 0 &&
         value - forecast > threshold_ * lone_spike * std::max(sigma_, rounding * std::abs(forecast));
}

int LossModel::quiet_length() const noexcept { return is_rare_ ? rare_quiet_samples : quiet_samples; }

RINGTAP_INLINE double LossModel::allowed_rise(double minimum, double sigma) const noexcept {
  return threshold_ *
         std::max(std::max(drift_rise * std::abs(minimum), drift_sigmas * sigma), drop_undone * last_drop_);
}

RINGTAP_INLINE void LossModel::update(double value, Result& alarm) noexcept {
  if (RINGTAP_UNLIKELY(value == 0)) return watch_zero(alarm);
  value = std::clamp(value, -largest_magnitude, largest_magnitude);
  zero_run_ = 0;
  hovering_ = std::exchange(is_negative_, value < 0) != (value < 0) && age_ != 0 ? hovering_samples
                                                                                 : std::max(hovering_ - 1, 0);
  if (RINGTAP_UNLIKELY(level_age_ == 0)) {
    anchor(value);
    age_ = std::max(age_, 1);
    return remember(value, alarm);
  }
  const double forecast = level_ + trend_;
  const double residual = value - forecast;
  const double noise_floor = rounding * std::abs(forecast);
  if (RINGTAP_UNLIKELY(sigma_ <= noise_floor && age_ >= youngest_clipped)) {
    if (std::abs(residual) > lone_spike * noise_floor) return leave_constant(value, forecast, alarm);
    learn(value, forecast, residual);
    if (is_rare_) remember(value, alarm);
    return;
  }

  const double bound = age_ >= youngest_clipped ? learning_clip * sigma_ : infinity;
  const double clipped = std::clamp(residual, -bound, bound);
  const bool is_young = is_rare_ || remembered_ < short_run_samples;
  if (RINGTAP_UNLIKELY(is_young)) watch_jump(value, alarm);
  if (age_ >= youngest_judged) watch_spike(value, forecast, residual / sigma_, alarm);
  if (RINGTAP_UNLIKELY(is_young)) remember(value, alarm);
  if (!is_rare_) watch_drift(forecast + clipped, alarm);
  learn(value, forecast, clipped);
}

// Most samples of a long run are positive, within 3 sigmas and no alarm, and for those update() comes to
// this, with its state in registers. Returns how many it has taken.
std::size_t LossModel::coast(std::span<const double> values) noexcept {
  if (level_age_ < mature_age || slow_age_ < slow_samples || remembered_ < short_run_samples || is_rare_ ||
      quiet_ != 0 || hovering_ != 0 || is_negative_ || clipped_run_ != 0 || drifting_ ||
      threshold_ * lone_spike < learning_clip)
    return 0;
  auto [level, trend, sigma, average, cusum, slow_mean, slow_minimum] =
      std::array{level_, trend_, sigma_, average_, cusum_, slow_mean_, slow_minimum_};
  std::size_t taken = 0;
  for (const double value : values) {
    const double forecast = level + trend;
    const double residual = value - forecast;
    const double next_cusum =
        positive_part(cusum + ((value - std::max(forecast, average)) / sigma - cusum_slack));
    const double next_mean = slow_mean + (forecast + residual - slow_mean) * (1.0 / slow_samples);
    if (!(value > 0 && value < largest_magnitude && std::abs(residual) <= learning_clip * sigma &&
          sigma > rounding * std::abs(forecast) && next_cusum <= threshold_ * cusum_limit &&
          next_mean - slow_minimum <= allowed_rise(slow_minimum, sigma)))
      break;
    cusum = next_cusum;
    slow_mean = next_mean;
    slow_minimum = std::min(slow_minimum, slow_mean);
    level = forecast + level_gain * residual;
    trend += trend_gain * residual;
    sigma += sigma_gain * (sigma_per_mean_deviation * std::abs(residual) - sigma);
    average += average_gain * (forecast + residual - average);
    ++taken;
  }
  std::tie(level_, trend_, sigma_, average_, cusum_, slow_mean_, slow_minimum_) =
      std::tie(level, trend, sigma, average, cusum, slow_mean, slow_minimum);
  return taken;
}

// An exact zero is no point of the curve, and teaches nothing.
void LossModel::watch_zero(Result& alarm) noexcept {
  began_at_zero_ |= age_ == 0;
  zero_run_ = std::min(zero_run_ + 1, collapsed_zeros + 1);
  if (zero_run_ == 1) had_no_zero_ = hovering_ == 0;
  hovering_ = hovering_samples;
  if (zero_run_ != collapsed_zeros || !had_no_zero_ || began_at_zero_ || age_ < youngest_clipped) return;
  alarm = Alarm{0,
                Finding::loss_collapse,
                Severity::critical,
                {level_ - learning_clip * sigma_, level_ + learning_clip * sigma_},
                1,
                level_};
}

// With no noise to go by, any jump is news, and the forecast must start afresh.
void LossModel::leave_constant(double value, double forecast, Result& alarm) noexcept {
  const bool is_news = age_ >= youngest_judged && quiet_ == 0;
  sigma_ = 0;
  restart();
  anchor(value);
  age_ = 1;
  if (!is_news) return;
  quiet_ = quiet_length();
  const Finding finding = value > forecast ? Finding::loss_spike : Finding::left_constant;
  alarm = Alarm{0, finding, Severity::high, {forecast, forecast}, 1};
}

RINGTAP_INLINE void LossModel::watch_spike(double value, double forecast, double z, Result& alarm) noexcept {
  if (quiet_ != 0) {
    --quiet_;
    return;
  }
  // Where the curve flattens, the forecast overshoots, and the loss stands above it without having risen.
  const double rise = (value - std::max(forecast, average_)) / sigma_;
  if (level_age_ >= anchoring_samples)
    cusum_ = positive_part(cusum_ + (std::clamp(rise, -largest_magnitude, cusum_clip) - cusum_slack));
  const bool is_lone = z > threshold_ * lone_spike;
  if (RINGTAP_LIKELY(cusum_ <= threshold_ * cusum_limit && !is_lone) || value <= average_) return;

  // A gentle rise of a rare loss is a drift, and that of one near zero is its nature.
  const bool is_large = value - forecast > critical_rise * std::abs(forecast);
  const bool crosses_zero = hovering_ != 0 && std::abs(average_) < lone_spike * sigma_;
  cusum_ = 0;
  if ((is_rare_ && !(is_lone && is_large)) || (began_at_zero_ && !(is_lone && age_ >= mature_age)) ||
      (crosses_zero && !is_lone))
    return;
  quiet_ = quiet_length();
  alarm = Alarm{0, Finding::loss_spike, is_lone || is_large ? Severity::critical : Severity::high, expected(),
                std::clamp(0.5 + 0.5 * z / lone_spike, 0.5, 1.0)};
}

RINGTAP_INLINE void LossModel::watch_drift(double clipped, Result& alarm) noexcept {
  if (slow_age_ < slow_samples) {
    slow_minimum_ = slow_mean_ += (clipped - slow_mean_) / ++slow_age_;
    return;
  }
  slow_mean_ += (clipped - slow_mean_) * (1.0 / slow_samples);
  slow_minimum_ = hovering_ != 0 ? slow_mean_ : std::min(slow_minimum_, slow_mean_);
  const double rise = slow_mean_ - slow_minimum_;
  const double allowed = allowed_rise(slow_minimum_, sigma_);
  if (drifting_) {
    drifting_ = rise > allowed / 2;
    return;
  }
  drifting_ = rise > allowed;
  // During a spike's incident, the rise is that spike.
  if (!drifting_ || quiet_ != 0 || began_at_zero_ ||
      (recent_.is_drifting() && remembered_ < short_run_samples))
    return;
  alarm = Alarm{0,   Finding::loss_drift, Severity::medium, {slow_minimum_, slow_minimum_ + allowed},
                0.5, slow_minimum_,       slow_mean_};
}

void LossModel::watch_jump(double value, Result& alarm) noexcept {
  if (quiet_ != 0 || began_at_zero_ || (!is_rare_ && remembered_ >= young_samples)) return;
  alarm = recent_.find_jump(value, threshold_);
  if (alarm) quiet_ = quiet_length();
}

void LossModel::remember(double value, Result& alarm) noexcept {
  const Result drift = recent_.add(value, is_rare_, threshold_);
  if (quiet_ == 0 && hovering_ == 0 && !began_at_zero_) alarm = drift;
  remembered_ = std::min(remembered_ + 1, most_rare_samples);
  if (remembered_ == most_rare_samples) is_rare_ = false;
}

RINGTAP_INLINE void LossModel::learn(double value, double forecast, double clipped) noexcept {
  double level_step = level_gain;
  double trend_step = trend_gain;
  double sigma_step = sigma_gain;
  if (level_age_ < mature_age) {
    const double n = ++level_age_;
    if (age_ < mature_age) {
      const double m = ++age_;
      level_step = std::max(level_gain, 2 * (2 * m - 1) / (m * (m + 1)));
      trend_step = std::max(trend_gain, 6 / (m * (m + 1)));
      sigma_step = std::max(sigma_gain, 1 / (m - 1));
    }
    level_step = std::max(level_step, 1 / n);
  }
  level_ = forecast + level_step * clipped;
  trend_ += trend_step * clipped;
  sigma_ += sigma_step * (sigma_per_mean_deviation * std::abs(clipped) - sigma_);
  average_ += average_gain * (forecast + clipped - average_);

  // Clipped steps would chase a jump for hundreds of samples, wind up the trend, and overshoot.
  if (clipped == value - forecast) {
    clipped_run_ = 0;
    return;
  }
  clipped_run_ = clipped > 0 ? std::max(clipped_run_, 0) + 1 : std::min(clipped_run_, 0) - 1;
  if (std::abs(clipped_run_) >= run_that_moves_the_level) {
    if (quiet_ != 0) quiet_ = quiet_length();
    if (quiet_ == 0 && clipped < 0 && age_ >= mature_age) last_drop_ = forecast - value;
    anchor(value);
  }
}

void LossModel::anchor(double value) noexcept {
  level_ = average_ = value;
  level_age_ = 1;
  clipped_run_ = 0;
  cusum_ = 0;
}

}  // namespace ringtap::detect
