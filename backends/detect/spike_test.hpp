// A test of a forecast's errors: one value far too high, or a run of them that is a little too high.
//
// A run lasts while an upward CUSUM is clear of 0. It is measured against the forecast from before it began,
// and teaches its peak only once it has ended. Otherwise a ramp would raise the limit ahead of itself.
#pragma once

#include "detect/numbers.hpp"
#include "detect/parameters.hpp"

namespace ringtap::detect {

// A series of one sign whose noise is of its own size is skewed, and its sigma understates its tail by this.
inline double skew_of(double sigma, double level) noexcept {
  return 1 + spike::skew * sigma / std::max({std::abs(level), sigma, tiniest});
}

class SpikeTest {
 public:
  // How far one value must rise. Of a heavy-tailed series, its peaks say more than its sigma.
  double lone_rise(double sigma) const noexcept {
    return std::max(spike::lone_sigmas * sigma, spike::lone_peaks * peak_);
  }

  // What the CUSUM comes to with this rise. That is clipped, so that one or two bad values cannot fill it.
  double cusum_after(double rise, double sigma) const noexcept {
    return positive_part(cusum_ + (std::min(rise / sigma, spike::clip) - spike::slack));
  }
  static bool is_run(double cusum) noexcept { return cusum > 2 * spike::slack; }
  bool is_running() const noexcept { return is_run(cusum_); }

  // The common case of add(): it neither was nor is a run.
  void stay_calm(double cusum) noexcept { cusum_ = cusum; }

  // Returns whether a run is going on.
  bool add(double value, double forecast, double sigma) noexcept {
    const double rise = value - forecast;
    const bool was_running = is_running();
    cusum_ = std::max(0.0, cusum_after(rise, sigma));  // which is NaN after an endless fall
    if (!is_running() && !was_running) return false;
    if (!was_running) {
      base_ = forecast;
      sigma_ = sigma;
      area_ = top_ = 0;
    }
    top_ = std::max(top_, value - base_);
    area_ += rise;
    if (!is_running()) peak_ = std::max(peak_, top_);
    return is_running();
  }

  void expect_peak(double rise) noexcept { peak_ = std::max(peak_, rise); }

  // A young curve's peaks fall as fast as the curve does.
  void forget(double samples, double age) noexcept {
    peak_ /= 1 + samples / std::min(age / spike::age_per_peak_memory, spike::peak_memory);
  }

  // Of the run that is going on. Its area is the sum of its rises: one value 25% too high, or ten that are
  // 2.5% too high, cost a training about the same.
  double base() const noexcept { return base_; }
  double sigma() const noexcept { return sigma_; }
  double area() const noexcept { return area_; }

  // Above 1, it is too unlikely to be noise.
  double evidence_of_one() const noexcept { return top_ / lone_rise(sigma_); }
  double evidence_of_run() const noexcept {
    return std::min(cusum_ / spike::cusum_limit, top_ / (spike::run_peaks * peak_ + tiniest));
  }

  // It was a fault, or a move, and teaches nothing.
  void end_run() noexcept { cusum_ = 0; }

 private:
  double cusum_ = 0;
  double base_ = 0;
  double sigma_ = 0;
  double area_ = 0;
  double top_ = 0;   // the highest rise of this run
  double peak_ = 0;  // and of recent runs
};

}  // namespace ringtap::detect
