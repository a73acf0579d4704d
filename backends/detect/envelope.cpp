#include "detect/envelope.hpp"

#include <functional>
#include <utility>

#include "detect/parameters.hpp"

namespace ringtap::detect {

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

  std::array<double, capacity> scratch;
  const std::span each{scratch.data(), size_};
  const auto sorted = [&](double Stretch::*member, auto order) {
    std::ranges::transform(std::span{blocks_}.first(size_), each.begin(), member);
    std::ranges::sort(each, order);
    return std::pair{each[size_ / 2], each[std::min<std::size_t>(1, size_ - 1)]};
  };
  centre_ = sorted(&Stretch::sum, std::less{}).first / block_length_;
  std::tie(usual_.low, widest_.low) = sorted(&Stretch::low, std::less{});
  std::tie(usual_.high, widest_.high) = sorted(&Stretch::high, std::greater{});
}

}  // namespace ringtap::detect
