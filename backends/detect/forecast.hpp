// A baseline for a curve: a level and a trend, and the typical size of their errors.
//
// It remembers a fixed share of its age, up to a bound, so it soon forgets a curve's steep beginning. It
// clips an error before it learns from it, so one wild value teaches it little.
#pragma once

#include "detect/numbers.hpp"
#include "detect/parameters.hpp"

namespace ringtap::detect {

class Forecast {
 public:
  double age() const noexcept { return age_; }
  bool is_mature() const noexcept { return level_age_ >= forecast::sigma_memory * forecast::age_per_memory; }
  bool has_level() const noexcept { return level_age_ != 0; }

  double next() const noexcept { return level_ + trend_; }

  // Where a steep fall ends, the trend overshoots, and the curve stands above next() without having risen.
  double ceiling() const noexcept { return std::max(next(), average_); }

  // Of an error. It is wider while it rests on few samples.
  double sigma() const noexcept { return doubt_ * sigma_ + tiniest; }

  // Returns whether the curve has moved for good, so that the level has started again from this value.
  bool learn(double value) noexcept {
    if (!is_mature() && !grow(value)) return false;
    if (learn_if_usual(value)) return false;
    const double error = value - next();
    step(std::copysign(forecast::clip * sigma(), error));
    return follow_jump(value, error);
  }

  // The common case of the same, for a forecast that is mature. Returns whether it was that case.
  bool learn_if_usual(double value) noexcept {
    const double error = value - next();
    if (!(std::abs(error) <= forecast::clip * sigma())) return false;
    step(error);
    clipped_run_ = 0;
    return true;
  }

  // The level starts again with the next value. The noise stays, as it does after a rollback.
  void forget_level() noexcept { level_age_ = trend_ = 0; }

 private:
  void step(double error) noexcept {
    const double expected = next();
    level_ = expected + level_gain_ * error;
    trend_ += trend_gain_ * error;
    sigma_ += sigma_gain_ * (sigma_per_mean_deviation * std::abs(error) - sigma_);
    average_ += average_gain_ * (expected + error - average_);
  }
  bool grow(double value) noexcept;
  bool follow_jump(double value, double error) noexcept;
  void anchor(double value) noexcept;

  double level_ = 0;
  double trend_ = 0;
  double average_ = 0;
  double sigma_ = 0;
  double doubt_ = 1;

  // They fall with age, which stops being counted once they have reached their floors.
  double level_gain_ = 0;
  double trend_gain_ = 0;
  double average_gain_ = 0;
  double sigma_gain_ = 0;
  double age_ = 0;
  double level_age_ = 0;

  double clipped_run_ = 0;  // errors in a row that were clipped: positive above, negative below
};

}  // namespace ringtap::detect
