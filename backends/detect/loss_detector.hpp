// The `loss` preset: forecast the curve, and raise an alarm when it runs above the forecast.
//
// A level-and-trend forecast follows the falling curve. Its residuals, in units of their own typical
// size, feed an upward CUSUM: a few steps far too high, or many a little too high, are a `spike`. A
// slow mean that stands well over its own minimum is a `drift`. docs/detectors.md has the scores.
#pragma once

#include <optional>

#include "detect/recent_losses.hpp"

namespace ringtap::detect {

// One value at a time, with no allocation. A LossGuard is one of these.
class LossModel {
 public:
  // `threshold` scales the evidence that an alarm takes.
  explicit LossModel(double threshold) noexcept : threshold_{threshold} {}

  // The value is finite.
  std::optional<Alarm> add(double value) noexcept;
  void restart() noexcept;
  void expect_few() noexcept { is_rare_ = true; }
  std::size_t warm_up() const noexcept;

  // Of the next value. Unbounded while nothing is judged.
  Range expected() const noexcept;
  bool is_wild(double value) const noexcept;

 private:
  friend class LossDetector;

  // They set `alarm`, which starts empty: returning one would double the cost of a sample.
  using Result = std::optional<Alarm>;
  void update(double value, Result& alarm) noexcept;
  void watch_zero(Result& alarm) noexcept;
  void leave_constant(double value, double forecast, Result& alarm) noexcept;
  void watch_spike(double value, double forecast, double z, Result& alarm) noexcept;
  void watch_drift(double clipped, Result& alarm) noexcept;
  void watch_jump(double value, Result& alarm) noexcept;
  void remember(double value, Result& alarm) noexcept;

  std::size_t coast(std::span<const double> values) noexcept;
  double allowed_rise(double minimum, double sigma) const noexcept;
  void learn(double value, double forecast, double clipped) noexcept;
  void anchor(double value) noexcept;
  int quiet_length() const noexcept;

  double threshold_;
  bool is_rare_ = false;
  int remembered_ = 0;  // samples that `recent_` was given

  // Zero. A loss that began there, or keeps crossing it, is no distance from a goal: it may well rise.
  bool began_at_zero_ = false;
  bool is_negative_ = false;
  int zero_run_ = 0;
  bool had_no_zero_ = true;  // lately, before that run
  int hovering_ = 0;         // samples left, since it was zero or changed its sign

  // The forecast. The counts stop once the gains have reached their floors.
  double level_ = 0;
  double trend_ = 0;
  double sigma_ = 0;
  double average_ = 0;   // exponentially weighted
  int age_ = 0;          // samples that the trend and sigma have learned from
  int level_age_ = 0;    // and the level, since it was last anchored
  int clipped_run_ = 0;  // residuals in a row that were clipped: positive above, negative below

  double cusum_ = 0;
  int quiet_ = 0;  // samples left in which the last alarm's incident is taken to go on

  double slow_mean_ = 0;
  double slow_minimum_ = 0;
  int slow_age_ = 0;
  bool drifting_ = false;
  double last_drop_ = 0;  // as at an epoch's start, after which a loss creeps back some of the way
  RecentLosses recent_;
};

class LossDetector final : public Detector {
 public:
  explicit LossDetector(double threshold) noexcept : model_{threshold} {}

  std::unique_ptr<Detector> clone() const override { return std::make_unique<LossDetector>(*this); }
  void scan(std::span<const double> values, std::vector<Alarm>& alarms) override;
  void restart() noexcept override { model_.restart(); }
  void expect_few() noexcept override { model_.expect_few(); }
  std::size_t warm_up() const noexcept override { return model_.warm_up(); }

 private:
  LossModel model_;
};

}  // namespace ringtap::detect
