// A baseline for slow change: a series as 32 to 64 points, each the mean of `stride` samples.
//
// The stride doubles as the series ages, so tens of evaluations and a million steps are judged by the same
// rules. Once the stride has reached its bound, the oldest point gives way.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace ringtap::detect {

class Trail {
 public:
  explicit Trail(double longest_stride) noexcept : longest_stride_{longest_stride} {}

  // Returns whether the value completes a point.
  bool add(double value) noexcept {
    sum_ += value;
    if (++fill_ != stride_) [[likely]]
      return false;
    push();
    return true;
  }

  // For a loop that keeps the sum of the next point in a register. It may add fewer values than the room.
  std::size_t room() const noexcept { return stride_ - fill_; }
  double sum() const noexcept { return sum_; }
  void add(std::size_t count, double new_sum) noexcept {
    fill_ += static_cast<std::uint32_t>(count);
    sum_ = new_sum;
  }

  std::span<const double> points() const noexcept { return {points_.data(), size_}; }
  double stride() const noexcept { return stride_; }
  double samples() const noexcept { return samples_; }  // in all points so far
  bool has_its_start() const noexcept { return samples_ == static_cast<double>(size_ * stride_); }

  // The median of the `count` points before `end`.
  double level(std::size_t end, std::size_t count) const noexcept;

  // The sigma of one of the last points, from second differences, which a trend does not touch. Takes 3
  // points.
  double noise() const noexcept;

 private:
  static constexpr std::size_t capacity = 64;

  void push() noexcept;

  double sum_ = 0;
  std::uint32_t fill_ = 0;
  std::uint32_t stride_ = 1;
  double longest_stride_;
  double samples_ = 0;
  std::size_t size_ = 0;
  std::array<double, capacity> points_{};
};

}  // namespace ringtap::detect
