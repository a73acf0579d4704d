// A baseline for timings, which are heavy-tailed: a robust level that follows slow change.
//
// A value is measured against it by (x - level) / (|x| + |level|): half their log ratio when they are close,
// and never beyond 1. It learns between blocks of samples, which grow from 8 to 64.
#pragma once

#include <array>
#include <cstdint>

#include "detect/numbers.hpp"
#include "detect/parameters.hpp"

namespace ringtap::detect {

class Level {
 public:
  static constexpr std::uint64_t longest_block = 64;

  // Differences well below `resolution` are noise.
  explicit Level(double resolution) noexcept : resolution_{resolution + tiniest} {}

  bool is_known() const noexcept { return samples_ != 0; }
  bool is_settled() const noexcept { return 2 * samples_ >= level::memory; }
  double value() const noexcept { return level_; }
  double resolution() const noexcept { return resolution_; }

  // A ratio that covers so many spreads.
  double ratio_of(double spreads) const noexcept { return std::pow((1 + spread_) / (1 - spread_), spreads); }

  // The standard error of the level, in spreads.
  double error() const noexcept { return 1 / std::sqrt(samples_); }

  // How many samples are worth one independent one.
  double wander() const noexcept { return wander_; }

  // Adds read(value) of each. Calls go_on(value, score) with each value's distance from the level, in spreads
  // and clipped, until that returns false or the block is full. Returns how many values it has added.
  template <class Read, class GoOn>
  std::size_t add(std::span<const double> values, Read read, GoOn go_on) noexcept {
    // Locals, which the stores to `recent_` cannot alias.
    const double level = level_;
    const double size = std::abs(level_) + resolution_;
    const double per_spread = per_spread_;
    double scores = scores_;
    double distances = distances_;
    const std::size_t most = std::min<std::uint64_t>(values.size(), block_end_ - count_);
    std::size_t taken = 0;
    for (bool goes_on = true; goes_on && taken != most; ++taken) {
      const double value = recent_[(count_ + taken) % recent_.size()] = read(values[taken]);
      const double score = clipped(distance_between(value, level, size) * per_spread, level::clip);
      scores += score;
      distances += std::abs(score);
      goes_on = go_on(value, score);
    }
    count_ += taken;
    scores_ = scores;
    distances_ = distances;
    return taken;
  }

  double last() const noexcept { return recent_[(count_ - 1) % recent_.size()]; }
  double samples_in_block() const noexcept { return static_cast<double>(count_ - block_start_); }
  double scores_in_block() const noexcept { return scores_; }
  bool is_block_full() const noexcept { return count_ == block_end_; }

  // While there is evidence of a change, it must not follow the very change that it is to show.
  void end_block(bool is_suspect) noexcept;

  // Of the last values, or of as many as it holds.
  double median_of_last(double count) const noexcept;

  // Starts again from the median of the last values.
  void move(double count) noexcept;

 private:
  static double distance_between(double value, double level, double size) noexcept {
    return (value - level) / (std::abs(value) + size);
  }
  void begin_block() noexcept;

  double resolution_;
  double level_ = 0;
  double trend_ = 0;   // of its logarithm, for each block
  double spread_ = 0;  // of distances, as a standard deviation
  double per_spread_ = 0;
  double wander_ = 1;
  double samples_ = 0;  // that the level rests on

  double held_error_ = 0;  // of the last block, as a log ratio
  double held_size_ = 0;

  double scores_ = 0;  // sums, of this block
  double distances_ = 0;
  std::uint64_t count_ = 0;
  std::uint64_t block_start_ = 0;
  std::uint64_t block_end_ = static_cast<std::uint64_t>(level::youngest);
  std::array<double, longest_block> recent_{};  // circular
};

}  // namespace ringtap::detect
