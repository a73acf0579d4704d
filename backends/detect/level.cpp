#include "detect/level.hpp"

namespace ringtap::detect {

double Level::median_of_last(double count) const noexcept {
  std::array<double, longest_block> scratch;
  const std::size_t size = std::min({static_cast<std::uint64_t>(count), count_, longest_block});
  for (std::size_t i = 0; i != size; ++i) scratch[i] = recent_[(count_ - 1 - i) % longest_block];
  return median_of({scratch.data(), size});
}

void Level::move(double count) noexcept {
  level_ = median_of_last(count);
  samples_ = std::min(count, double{longest_block});
  trend_ = held_size_ = 0;
  begin_block();
}

void Level::end_block(bool is_suspect) noexcept {
  const auto size = static_cast<double>(count_ - block_start_);
  const auto age = static_cast<double>(count_);
  if (!is_known()) {
    move(size);
    std::array scratch = recent_;
    for (double& each : scratch)
      each = std::abs(distance_between(each, level_, std::abs(level_) + resolution_));
    spread_ =
        sigma_per_median_deviation * median_of(std::span{scratch}.first(std::min(count_, longest_block)));
    return begin_block();
  }

  // Clipped, so that one shift does not pass for wander.
  const double mean = scores_ / size;
  const double seen = mean * mean / (1 / size + 1 / samples_);
  wander_ += (std::min(seen, level::wander_clip * std::max(wander_, 1.0)) - wander_) *
             std::max(1 / level::wander_blocks, size / (age + 4 * size));

  // A block is learned from only after the next, as a change that began in it may not have shown by its end.
  double step = trend_;
  if (!is_suspect) {
    samples_ = std::min(samples_ + held_size_, level::memory);
    step += held_error_ * held_size_ / samples_;
    if (samples_ == level::memory) trend_ += held_error_ * held_size_ / level::trend_memory;
    spread_ += (sigma_per_mean_deviation * distances_ / size / per_spread_ - spread_) * size /
               std::min(age, level::memory);
  }
  held_error_ = 2 * mean / per_spread_ - (step - trend_);
  held_size_ = size;
  level_ += std::abs(level_) * std::expm1(std::clamp(step, -1.0, 1.0));
  begin_block();
}

void Level::begin_block() noexcept {
  spread_ = std::min(spread_, 0.9);  // a distance is under 1
  per_spread_ =
      1 / std::max(spread_ * (1 + forecast::doubt / static_cast<double>(count_)), level::least_spread);
  scores_ = distances_ = 0;
  block_start_ = count_;
  block_end_ =
      count_ + std::clamp(static_cast<std::uint64_t>(samples_ + held_size_), std::uint64_t{1}, longest_block);
}

}  // namespace ringtap::detect
