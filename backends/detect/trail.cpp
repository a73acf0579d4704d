#include "detect/trail.hpp"

#include <utility>

#include "detect/numbers.hpp"
#include "detect/parameters.hpp"

namespace ringtap::detect {

void Trail::push() noexcept {
  if (size_ == capacity) {
    std::shift_left(points_.begin(), points_.end(), 1);
    --size_;
  }
  points_[size_++] = std::exchange(sum_, 0) / stride_;
  samples_ += std::exchange(fill_, 0);
  if (size_ != capacity || 2 * stride_ > longest_stride_) return;
  size_ /= 2;
  stride_ *= 2;
  for (std::size_t i = 0; i != size_; ++i) points_[i] = (points_[2 * i] + points_[2 * i + 1]) / 2;
}

double Trail::level(std::size_t end, std::size_t count) const noexcept {
  std::array<double, capacity> scratch;
  count = std::min(count, end);
  std::copy_n(&points_[end - count], count, scratch.begin());
  return median_of({scratch.data(), count});
}

double Trail::noise() const noexcept {
  std::array<double, capacity / 2> bends;
  const std::size_t count = std::min(size_ - 2, bends.size());
  for (std::size_t i = 0, at = size_ - 1; i != count; ++i, --at)
    bends[i] = std::abs(points_[at] - 2 * points_[at - 1] + points_[at - 2]);
  const std::span each{bends.data(), count};
  const double median = median_of(each);
  // On a few distinct values, most bends may be 0.
  const double deviation =
      median > 0 ? sigma_per_median_deviation * median : sigma_per_mean_deviation * mean_of(each);
  return deviation / std::sqrt(6.0) * (1 + forecast::doubt / samples_);
}

}  // namespace ringtap::detect
