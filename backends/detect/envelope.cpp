#include "detect/envelope.hpp"

#include <tuple>
#include <utility>

#include "detect/parameters.hpp"

namespace ringtap::detect {
namespace {

// Of a member of the blocks, in rising order of `sign` times it. A young series does this every few samples,
// so it sorts with no branch on the values, which std::sort would mostly mispredict.
std::pair<double, double> middle_and_second(std::span<const Stretch> blocks, double Stretch::*member,
                                            double sign) noexcept {
  const std::size_t middle = blocks.size() / 2;
  std::array<double, Envelope::capacity / 2 + 1> least;
  least.fill(infinity);
  for (const Stretch& block : blocks) {
    double value = sign * block.*member;
#pragma GCC unroll 16
    for (double& each : least) {
      const double greater = std::max(each, value);
      each = std::min(each, value);
      value = greater;
    }
  }
  return {sign * least[middle], sign * least[std::min<std::size_t>(1, middle)]};
}

}  // namespace

std::uint32_t Envelope::period() const noexcept {
  return std::min(block_length_, static_cast<std::uint32_t>(envelope::longest_period));
}

void Envelope::add(const Stretch& period) noexcept {
  periods_ = {period, periods_[0], periods_[1]};
  periods_[0].sum /= this->period();
  open_.merge(period);
  fill_ += this->period();
  if (fill_ >= block_length_) end_block();
}

Range Envelope::ramp() const noexcept {
  const auto& [last, middle, first] = periods_;
  const auto [least, most] = std::minmax({middle.sum - first.sum, last.sum - middle.sum});
  return {std::min(most, 0.0), std::max(least, 0.0)};
}

Range Envelope::level() const noexcept {
  const auto& [last, middle, first] = periods_;
  const auto [low, high] = std::minmax(last.sum, middle.sum);
  return {std::min({centre_, last.high, high + 2 * ramp().low}),
          std::max({centre_, last.low, low + 2 * ramp().high})};
}

Range Envelope::recent() const noexcept {
  const auto& [last, middle, first] = periods_;
  return {std::min({last.low, middle.low, first.low}) + ramp().low,
          std::max({last.high, middle.high, first.high}) + ramp().high};
}

Range Envelope::former() const noexcept {
  Stretch all;
  for (const Stretch& block : std::span{blocks_}.first(size_ / 2)) all.merge(block);
  return {all.low, all.high};
}

void Envelope::end_block() noexcept {
  if (size_ == capacity) {
    std::shift_left(blocks_.begin(), blocks_.end(), 1);
    --size_;
  }
  blocks_[size_++] = std::exchange(open_, {});
  fill_ = 0;
  if (size_ == capacity && block_length_ < envelope::longest_block) {
    size_ /= 2;
    block_length_ *= 2;
    for (std::size_t i = 0; i != size_; ++i) {
      blocks_[i] = blocks_[2 * i];
      blocks_[i].merge(blocks_[2 * i + 1]);
    }
  }

  const std::span blocks{blocks_.data(), size_};
  centre_ = middle_and_second(blocks, &Stretch::sum, 1).first / block_length_;
  std::tie(usual_.low, widest_.low) = middle_and_second(blocks, &Stretch::low, 1);
  std::tie(usual_.high, widest_.high) = middle_and_second(blocks, &Stretch::high, -1);
}

}  // namespace ringtap::detect
