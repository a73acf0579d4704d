// Whether a run of values is higher than chance would draw from their past: a CUSUM of their ranks in it.
// It assumes nothing of their distribution. So where that has two modes, as a cache's hits and misses do, it
// tells a change from the luck that moves a few values' median from one mode to the other.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

namespace ringtap::detect {

class RankTest {
 public:
  RankTest() noexcept { past_.fill(std::numeric_limits<float>::quiet_NaN()); }

  void learn(double value) noexcept { past_[learned_++ % past_.size()] = static_cast<float>(value); }

  void add(double value) noexcept {
    const auto own = static_cast<float>(value);
    int balance = 0;
    for (const float each : past_) balance += int{each < own} - int{each > own};
    const auto count = static_cast<double>(std::min(learned_, past_.size()));
    const double lead = 0.5 * balance / (count + 1);  // its rank, less a half
    sum_ = std::clamp(sum_ + lead - slack, 0.0, 2 * limit);
  }

  bool has_risen() const noexcept { return sum_ > limit; }

 private:
  // Ranks have a variance of 1/12, so by chance a run passes the limit with odds of exp(-24 * slack * limit):
  // one in 260,000. Values that are higher than all of the past take 16.
  static constexpr double slack = 0.08;
  static constexpr double limit = 6.5;

  std::array<float, 500> past_{};  // circular; an unused place is NaN, so that the loop has a fixed length
  std::size_t learned_ = 0;
  double sum_ = 0;
};

}  // namespace ringtap::detect
