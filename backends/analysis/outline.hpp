// The shape of a whole series in a few dozen means, of stretches that double in length as it grows.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace ringtap::analysis {

class Outline {
 public:
  // The samples that the last stretch still takes.
  std::uint64_t room() const noexcept { return length_ - fill_; }

  // Adds `count` samples, at most room(), that have this mean.
  void add(double mean, std::uint64_t count) noexcept {
    fill_ += count;
    const double weight = static_cast<double>(count) / static_cast<double>(fill_);
    means_[full_] = means_[full_] * (1 - weight) + mean * weight;
    if (fill_ != length_) return;
    fill_ = 0;
    if (++full_ != means_.size()) return;
    full_ /= 2;
    length_ *= 2;
    for (std::size_t i = 0; i != full_; ++i) means_[i] = means_[2 * i] / 2 + means_[2 * i + 1] / 2;
  }

  void append(const Outline& later) noexcept {
    for (std::size_t i = 0; i <= later.full_; ++i) {
      for (std::uint64_t left = i != later.full_ ? later.length_ : later.fill_; left != 0;) {
        const std::uint64_t count = std::min(left, room());
        add(later.means_[i], count);
        left -= count;
      }
    }
  }

  std::vector<double> means() const { return {means_.data(), means_.data() + full_ + (fill_ != 0 ? 1 : 0)}; }

 private:
  std::array<double, 48> means_{};
  std::size_t full_ = 0;
  std::uint64_t length_ = 1;
  std::uint64_t fill_ = 0;
};

}  // namespace ringtap::analysis
