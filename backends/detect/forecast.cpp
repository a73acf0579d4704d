#include "detect/forecast.hpp"

namespace ringtap::detect {

// Sets the gains for one more sample. Returns false if that has learned all that there is from the value.
bool Forecast::grow(double value) noexcept {
  if (level_age_ == 0) {
    anchor(value);
    age_ = std::max(age_, 1.0);
    return false;
  }
  age_ = std::max(age_ + (age_ < forecast::sigma_memory * forecast::age_per_memory ? 1 : 0), ++level_age_);
  if (sigma_ == 0 && value != level_) {  // the first sign of any noise
    sigma_ = std::abs(value - level_);
    age_ = level_age_ = 2;
  }
  // Those of a least-squares line through this many samples.
  const double memory = 2 + age_ / forecast::age_per_memory;
  const double pairs = memory * (memory + 1);
  level_gain_ = std::max({1 / forecast::level_memory, (4 * memory - 2) / pairs, 1 / level_age_});
  trend_gain_ = std::max(1 / forecast::trend_memory, 6 / pairs) * std::min(1.0, level_age_ / memory);
  average_gain_ = std::max({1 / forecast::level_memory, 2 / memory, 1 / level_age_});
  sigma_gain_ = std::max(1 / forecast::sigma_memory, 1 / memory);
  doubt_ = 1 + forecast::doubt / age_;
  return true;
}

// Clipped steps would chase a jump for hundreds of samples, wind up the trend, and overshoot.
bool Forecast::follow_jump(double value, double error) noexcept {
  clipped_run_ = error > 0 ? std::max(clipped_run_, 0.0) + 1 : std::min(clipped_run_, 0.0) - 1;
  if (sigma_ != 0 && std::abs(clipped_run_) < forecast::jump_samples) return false;
  if (sigma_ == 0) age_ = 1;
  trend_ = 0;
  anchor(value);
  return true;
}

void Forecast::anchor(double value) noexcept {
  level_ = average_ = value;
  level_age_ = 1;
  clipped_run_ = 0;
}

}  // namespace ringtap::detect
