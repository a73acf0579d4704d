// A test for a series that holds one value for far longer than it ever has.
#pragma once

#include "detect/numbers.hpp"
#include "detect/parameters.hpp"

namespace ringtap::detect {

class StuckTest {
 public:
  // Returns whether the value is the same as the last.
  bool add(double value) noexcept {
    if (value == last_) [[unlikely]] {
      ++run_;
      return true;
    }
    move_to(value);
    return false;
  }

  // Of a value that differs from the one before it.
  void move_to(double value) noexcept {
    longest_ = std::max(longest_, run_);
    run_ = 1;
    last_ = value;
  }

  double last() const noexcept { return last_; }
  double run() const noexcept { return run_; }
  double longest() const noexcept { return longest_; }  // of the earlier runs; 0 if this is the first
  bool has_seldom_repeated() const noexcept { return stuck::times_longest * longest_ <= stuck::samples; }

  // True for one sample of a run.
  bool has_stuck(double threshold) const noexcept {
    return run_ == std::ceil(threshold * std::max(stuck::samples, stuck::times_longest * longest_));
  }

 private:
  double last_ = infinity;
  double run_ = 0;
  double longest_ = 0;
};

}  // namespace ringtap::detect
