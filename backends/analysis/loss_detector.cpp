#include "analysis/loss_detector.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ringtap::analysis {
namespace {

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
constexpr double critical_rise = 0.1;  // of the forecast

constexpr int slow_samples = 500;
constexpr double drift_rise = 0.02;  // of the minimum
// The slow mean of pure noise wanders by sigma / sqrt(2 * 500), and over a long run its highs and lows
// lie ten times that apart. So on a noisy loss, or one near zero, 2% is not enough.
constexpr double drift_sigmas = 0.4;

// A residual this small, relative to the value, is the forecast's own rounding error.
constexpr double rounding = 1e-12;

}  // namespace

void LossDetector::scan(std::span<const double> values, std::vector<Alarm>& alarms) {
  for (std::size_t i = 0; i != values.size(); ++i) {
    if (auto alarm = update(std::clamp(values[i], -largest_magnitude, largest_magnitude))) {
      alarm->index = i;
      alarms.push_back(*alarm);
    }
  }
}

// The noise is the same after a rollback, so sigma stays, and a second fault is seen at once.
void LossDetector::restart() noexcept {
  level_age_ = 0;
  trend_ = 0;
  quiet_ = 0;
  slow_age_ = 0;
  drifting_ = false;
}

RINGTAP_INLINE std::optional<Alarm> LossDetector::update(double value) noexcept {
  if (level_age_ == 0) {
    anchor(value);
    age_ = std::max(age_, 1);
    return std::nullopt;
  }
  const double forecast = level_ + trend_;
  const double residual = value - forecast;
  const double noise_floor = rounding * std::abs(forecast);
  if (sigma_ <= noise_floor && age_ >= youngest_clipped) {
    if (std::abs(residual) <= lone_spike * noise_floor) {
      learn(value, forecast, residual);
      return std::nullopt;
    }
    // With no noise to go by, any jump is news, and the detector must start afresh. A loss that leaves
    // zero has only just begun.
    const bool is_news = age_ >= youngest_judged && quiet_ == 0 && forecast != 0;
    *this = LossDetector{};
    anchor(value);
    age_ = 1;
    if (!is_news) return std::nullopt;
    quiet_ = quiet_samples;
    return Alarm{0,
                 residual > 0 ? Finding::loss_spike : Finding::left_constant,
                 Severity::high,
                 {forecast, forecast},
                 1};
  }

  const double bound =
      age_ >= youngest_clipped ? learning_clip * sigma_ : std::numeric_limits<double>::infinity();
  const double clipped = std::clamp(residual, -bound, bound);
  const auto spike = age_ >= youngest_judged ? watch_spike(value, forecast, residual / sigma_) : std::nullopt;
  const auto drift = watch_drift(forecast + clipped);
  learn(value, forecast, clipped);
  return spike ? spike : drift;
}

RINGTAP_INLINE std::optional<Alarm> LossDetector::watch_spike(double value, double forecast,
                                                              double z) noexcept {
  if (quiet_ != 0) {
    --quiet_;
    return std::nullopt;
  }
  if (level_age_ >= anchoring_samples) cusum_ = std::max(0.0, cusum_ + std::min(z, cusum_clip) - cusum_slack);
  // Where the curve flattens, the forecast overshoots, and a falling loss stands above it.
  if ((cusum_ <= cusum_limit && z <= lone_spike) || value <= average_) return std::nullopt;

  cusum_ = 0;
  quiet_ = quiet_samples;
  const bool is_critical = z > lone_spike || value - forecast > critical_rise * std::abs(forecast);
  const double margin = learning_clip * sigma_;
  return Alarm{0,
               Finding::loss_spike,
               is_critical ? Severity::critical : Severity::high,
               {forecast - margin, forecast + margin},
               std::clamp(0.5 + 0.5 * z / lone_spike, 0.5, 1.0)};
}

RINGTAP_INLINE std::optional<Alarm> LossDetector::watch_drift(double clipped) noexcept {
  if (slow_age_ < slow_samples) {
    slow_minimum_ = slow_mean_ += (clipped - slow_mean_) / ++slow_age_;
    return std::nullopt;
  }
  slow_mean_ += (clipped - slow_mean_) * (1.0 / slow_samples);
  slow_minimum_ = std::min(slow_minimum_, slow_mean_);
  const double rise = slow_mean_ - slow_minimum_;
  const double allowed = std::max(drift_rise * std::abs(slow_minimum_), drift_sigmas * sigma_);
  if (drifting_) {
    drifting_ = rise > allowed / 2;
    return std::nullopt;
  }
  drifting_ = rise > allowed;
  // During a spike's incident, the rise is that spike.
  if (!drifting_ || quiet_ != 0) return std::nullopt;
  return Alarm{0, Finding::loss_drift, Severity::medium, {slow_minimum_, slow_minimum_ + allowed}, 0.5};
}

RINGTAP_INLINE void LossDetector::learn(double value, double forecast, double clipped) noexcept {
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
    if (quiet_ != 0) quiet_ = quiet_samples;
    anchor(value);
  }
}

void LossDetector::anchor(double value) noexcept {
  level_ = average_ = value;
  level_age_ = 1;
  clipped_run_ = 0;
  cusum_ = 0;
}

}  // namespace ringtap::analysis
