// A baseline that assumes no distribution: the extremes and the means of 8 to 16 blocks of samples.
//
// Blocks double in length as the series ages. So their typical extreme is a quantile that moves further out
// the more is known of the tail, and noise raises about as many alarms in each doubling of a run.
#pragma once

#include <array>
#include <cstdint>

#include "detect/alarm.hpp"
#include "detect/numbers.hpp"

namespace ringtap::detect {

// Some samples in a row.
struct Stretch {
  double low = infinity;
  double high = -infinity;
  double sum = 0;

  void add(double value) noexcept {
    low = std::min(low, value);
    high = std::max(high, value);
    sum += value;
  }
  void merge(const Stretch& later) noexcept {
    *this = {std::min(low, later.low), std::max(high, later.high), sum + later.sum};
  }
};

class Envelope {
 public:
  static constexpr std::size_t capacity = 16;  // blocks

  // How many samples the next add() is to have.
  std::uint32_t period() const noexcept;

  void add(const Stretch& period) noexcept;

  double centre() const noexcept { return centre_; }

  // Where a block usually ends, and where the second most extreme one does. One incident moves neither.
  Range usual() const noexcept { return usual_; }
  Range widest() const noexcept { return widest_; }

  // Of the last three periods. A ramp is expected to go on.
  Range recent() const noexcept;

  // From the centre to where it has lately been for a whole period, or is heading.
  Range level() const noexcept;

  // Of the older half of its memory.
  Range former() const noexcept;

  const Stretch& last() const noexcept { return periods_[0]; }  // with its mean for its sum
  double block_length() const noexcept { return block_length_; }

 private:
  // The lower half of some numbers, in rising order.
  class LowerHalf {
   public:
    LowerHalf() noexcept { least_.fill(infinity); }
    void add(double number) noexcept;
    double operator[](std::size_t rank) const noexcept { return least_[rank]; }

   private:
    std::array<double, capacity / 2 + 1> least_{};
  };

  void end_block() noexcept;

  std::array<Stretch, 3> periods_{};  // the latest first, with means for sums
  Range ramp_{0, 0};                  // how far each of the last two fell, or rose, at least
  std::uint32_t block_length_ = 2;
  std::uint32_t fill_ = 0;
  std::size_t size_ = 0;
  double centre_ = 0;
  Range usual_;
  Range widest_;
  Stretch open_;
  std::array<Stretch, capacity> blocks_{};
  LowerHalf sums_;  // of the blocks
  LowerHalf lows_;
  LowerHalf negated_highs_;
};

}  // namespace ringtap::detect
