// The `general` preset: range novelty. It assumes nothing about a series' distribution, and raises an
// alarm when the series, or its volatility, goes clearly beyond where it has been.
//
// Four sides are watched: x, -x, V and -V, where V is the recent mean distance of x from its slow mean.
// Each side remembers the maxima of up to 16 blocks, which double in length as the series ages, and
// sets its limit from them. Limits change only every 64 samples, so between changes only the extremes
// are compared with them. docs/detectors.md has the scores.
#pragma once

#include <array>
#include <limits>

#include "detect/detector.hpp"
#include "simd/kernels.hpp"

namespace ringtap::detect {

class RangeDetector final : public Detector {
 public:
  // `threshold` scales the margins.
  RangeDetector(const simd::Kernels& kernels, double threshold) noexcept
      : kernels_{kernels}, threshold_{threshold} {}

  std::unique_ptr<Detector> clone() const override { return std::make_unique<RangeDetector>(*this); }
  void scan(std::span<const double> values, std::vector<Alarm>& alarms) override;
  void restart() noexcept override;
  std::size_t warm_up() const noexcept override { return 2 * period; }

 private:
  static constexpr std::size_t period = 64;  // samples between changes of the limits
  static constexpr std::size_t max_blocks = 16;
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  // A side's opposite is at its index ^ 1.
  enum SideIndex : std::size_t { high_value, low_value, high_volatility, low_volatility };

  struct Side {
    std::array<double, max_blocks> blocks{};
    std::array<double, 3> periods{-infinity, -infinity, -infinity};  // maxima, the current one first
    double block = -infinity;                                        // the current block's maximum
    double usual = 0;
    double tail = 0;
    double limit = infinity;

    double recent() const noexcept;
  };

  void scan_within_period(std::span<const double> values, std::size_t offset, std::vector<Alarm>& alarms);
  Alarm alarm_for(SideIndex side, double reached, std::size_t index) const noexcept;
  double climb_of(std::size_t side) const noexcept;
  bool has_stuck() noexcept;
  void end_period() noexcept;
  void end_block() noexcept;

  const simd::Kernels& kernels_;
  double threshold_;
  std::array<Side, 4> sides_;
  double mean_ = 0;
  double volatility_ = 0;
  std::uint64_t samples_ = 0;
  std::uint64_t quiet_until_ = 0;  // the first sample that may raise an alarm
  std::size_t block_count_ = 0;
  std::size_t block_length_ = period;
  std::size_t block_fill_ = 0;
  std::uint64_t flat_periods_ = 0;  // in a row, up to now
  bool has_been_flat_ = false;      // before those
  bool restarted_ = false;
};

}  // namespace ringtap::detect
