// The `loss` preset: forecast the curve, and raise an alarm when it runs above the forecast.
//
// A level-and-trend forecast follows the falling curve. Its residuals, in units of their own typical
// size, feed an upward CUSUM: a few steps far too high, or many a little too high, are a `spike`. A
// slow mean that stands well over its own minimum is a `drift`. docs/analysis.md has the scores.
#pragma once

#include <optional>

#include "analysis/detector.hpp"

namespace ringtap::analysis {

class LossDetector final : public Detector {
 public:
  void scan(std::span<const double> values, std::vector<Alarm>& alarms) override;
  void restart() noexcept override;

 private:
  std::optional<Alarm> update(double value) noexcept;
  std::optional<Alarm> watch_spike(double value, double forecast, double z) noexcept;
  std::optional<Alarm> watch_drift(double clipped) noexcept;
  void learn(double value, double forecast, double clipped) noexcept;
  void anchor(double value) noexcept;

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
};

}  // namespace ringtap::analysis
