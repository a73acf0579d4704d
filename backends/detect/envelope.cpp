#include "detect/envelope.hpp"

#include <utility>

#include "detect/parameters.hpp"

namespace ringtap::detect {

// A young series does this every few samples, so it has no branch on the values, which would mostly be
// mispredicted.
void Envelope::LowerHalf::add(double number) noexcept {
#pragma GCC unroll 16
  for (double& each : least_) {
    const double greater = std::max(each, number);
    each = std::min(each, number);
    number = greater;
  }
}

std::uint32_t Envelope::period() const noexcept {
  return std::min(block_length_, static_cast<std::uint32_t>(envelope::longest_period));
}

void Envelope::add(const Stretch& period) noexcept {
  periods_ = {period, periods_[0], periods_[1]};
  periods_[0].sum /= this->period();
  const double earlier = periods_[1].sum - periods_[2].sum;
  const double later = periods_[0].sum - periods_[1].sum;
  ramp_ = {std::min(std::max(later, earlier), 0.0), std::max(std::min(earlier, later), 0.0)};
  open_.merge(period);
  fill_ += this->period();
  if (fill_ >= block_length_) end_block();
}

Range Envelope::level() const noexcept {
  const auto& [last, middle, first] = periods_;
  const auto [low, high] = std::minmax(last.sum, middle.sum);
  return {std::min({centre_, last.high, high + 2 * ramp_.low}),
          std::max({centre_, last.low, low + 2 * ramp_.high})};
}

Range Envelope::recent() const noexcept {
  const auto& [last, middle, first] = periods_;
  return {std::min({last.low, middle.low, first.low}) + ramp_.low,
          std::max({last.high, middle.high, first.high}) + ramp_.high};
}

Range Envelope::former() const noexcept {
  Stretch all;
  for (const Stretch& block : std::span{blocks_}.first(size_ / 2)) all.merge(block);
  return {all.low, all.high};
}

void Envelope::end_block() noexcept {
  std::size_t ranked = size_;
  if (size_ == capacity) {
    ranked = 0;
    std::shift_left(blocks_.begin(), blocks_.end(), 1);
    --size_;
  }
  blocks_[size_++] = std::exchange(open_, {});
  fill_ = 0;
  if (size_ == capacity && block_length_ < envelope::longest_block) {
    ranked = 0;
    size_ /= 2;
    block_length_ *= 2;
    for (std::size_t i = 0; i != size_; ++i) {
      blocks_[i] = blocks_[2 * i];
      blocks_[i].merge(blocks_[2 * i + 1]);
    }
  }

  if (ranked == 0) sums_ = lows_ = negated_highs_ = {};
  for (; ranked != size_; ++ranked) {
    sums_.add(blocks_[ranked].sum);
    lows_.add(blocks_[ranked].low);
    negated_highs_.add(-blocks_[ranked].high);
  }
  const std::size_t middle = size_ / 2;
  const std::size_t second = std::min<std::size_t>(1, middle);
  centre_ = sums_[middle] / block_length_;
  usual_ = {lows_[middle], -negated_highs_[middle]};
  widest_ = {lows_[second], -negated_highs_[second]};
}

}  // namespace ringtap::detect
