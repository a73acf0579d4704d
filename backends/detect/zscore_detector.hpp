// The `zscore` preset: the classic rule. Every value more than so many (by default two) standard deviations
// from the mean of the window before it is an outlier, so one in twenty Gaussian samples is.
#pragma once

#include "detect/detector.hpp"
#include "simd/kernels.hpp"

namespace ringtap::detect {

class ZScoreDetector final : public Detector {
 public:
  ZScoreDetector(const simd::Kernels& kernels, std::size_t window, double threshold) noexcept
      : kernels_{kernels}, window_{window}, threshold_{threshold} {}

  std::unique_ptr<Detector> clone() const override { return std::make_unique<ZScoreDetector>(*this); }
  std::size_t warm_up() const noexcept override { return fewest_samples; }
  void scan(std::span<const double> values, std::vector<Alarm>& alarms) override;

 private:
  static constexpr std::size_t fewest_samples = 5;

  const simd::Kernels& kernels_;
  const std::size_t window_;
  const double threshold_;
  std::vector<double> history_;  // in a row, as the kernels need it: up to two windows and a batch
};

}  // namespace ringtap::detect
