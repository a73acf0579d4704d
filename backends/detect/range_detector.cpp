#include "detect/range_detector.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace ringtap::detect {
namespace {

constexpr std::uint64_t mean_samples = 256;
constexpr double volatility_gain = 1.0 / 16;
constexpr std::uint64_t quiet_samples = 64;
constexpr std::uint64_t incident_gap = 32;  // samples within the limits that end an incident
constexpr std::uint64_t quiet_after_restart =
    128;  // so that the limits have seen a whole period of the new level
constexpr std::size_t longest_block = 8192;
constexpr double margin = 0.1;         // of the range
constexpr double young_samples = 100;  // the margin is wider by (this / age) squared
constexpr std::uint64_t stuck_periods = 2;
constexpr double freak_distance = 10;  // in ranges: a block's maximum beyond this is not "usual"

}  // namespace

double RangeDetector::Side::recent() const noexcept {
  return *std::max_element(periods.begin(), periods.end());
}

// A ramp is expected to go on: this is how much a side has risen in each of the last two periods, at least,
// if that stands out from the noise within one.
double RangeDetector::climb_of(std::size_t side) const noexcept {
  const std::array<double, 3>& periods = sides_[side].periods;
  if (periods[2] == -infinity) return 0;
  const double climb = std::min(periods[0] - periods[1], periods[1] - periods[2]);
  return 2 * climb > periods[0] + sides_[side ^ 1U].periods[0] ? climb : 0;
}

void RangeDetector::scan(std::span<const double> values, std::vector<Alarm>& alarms) {
  for (std::size_t offset = 0; offset != values.size();) {
    const std::size_t count = std::min(values.size() - offset, period - samples_ % period);
    scan_within_period(values.subspan(offset, count), offset, alarms);
    offset += count;
    if (samples_ % period != 0) continue;
    if (has_stuck()) {
      const Range expected{-sides_[low_value].limit, sides_[high_value].limit};
      alarms.push_back({offset - 1, Finding::stuck, Severity::medium, expected, 0.75});
    }
    end_period();
  }
}

void RangeDetector::restart() noexcept {
  restarted_ = true;
  quiet_until_ = samples_ + quiet_after_restart;
}

void RangeDetector::scan_within_period(std::span<const double> values, std::size_t offset,
                                       std::vector<Alarm>& alarms) {
  std::array<double, period> copy;
  std::array<double, period> volatility;
  const std::size_t count = values.size();
  const double* capped = values.data();
  simd::Extremes of_values = kernels_.extremes(capped, count);
  if (std::max(of_values.max, -of_values.min) > largest_magnitude) {
    const auto cap = [](double value) { return std::clamp(value, -largest_magnitude, largest_magnitude); };
    std::ranges::transform(values, copy.begin(), cap);
    capped = copy.data();
    of_values = {cap(of_values.min), cap(of_values.max)};
  }
  if (std::exchange(restarted_, false) || samples_ == 0) mean_ = capped[0];

  // Each step waits for the last, so the extremes come free with it.
  simd::Extremes of_volatility{infinity, -infinity};
  const auto recur = [&](auto mean_gain) {
    double mean = mean_;
    double spread = volatility_;
    for (std::size_t i = 0; i != count; ++i) {
      const double residual = capped[i] - mean;
      mean += residual * mean_gain(i);
      volatility[i] = spread += (std::abs(residual) - spread) * volatility_gain;
      of_volatility = {std::min(of_volatility.min, spread), std::max(of_volatility.max, spread)};
    }
    mean_ = mean;
    volatility_ = spread;
  };
  static_assert(mean_samples % period == 0);
  if (samples_ < mean_samples) {
    recur([&](std::size_t i) { return 1 / static_cast<double>(samples_ + i + 1); });
  } else {
    recur([](std::size_t) { return 1.0 / mean_samples; });
  }

  const std::array maxima{of_values.max, -of_values.min, of_volatility.max, -of_volatility.min};
  bool any_over = false;
  for (std::size_t side = 0; side != sides_.size(); ++side) {
    sides_[side].periods[0] = std::max(sides_[side].periods[0], maxima[side]);
    any_over |= maxima[side] > sides_[side].limit;
  }

  for (std::size_t i = 0; any_over && i != count; ++i) {
    const std::array reached{capped[i], -capped[i], volatility[i], -volatility[i]};
    for (std::size_t side = 0; side != sides_.size(); ++side) {
      if (reached[side] <= sides_[side].limit) continue;
      const bool is_news = samples_ + i >= quiet_until_;
      if (is_news) alarms.push_back(alarm_for(static_cast<SideIndex>(side), reached[side], offset + i));
      quiet_until_ = std::max(quiet_until_, samples_ + i + 1 + (is_news ? quiet_samples : incident_gap));
    }
  }
  samples_ += count;
}

Alarm RangeDetector::alarm_for(SideIndex side, double reached, std::size_t index) const noexcept {
  const Range expected{0 - sides_[low_value].limit, 0 + sides_[high_value].limit};  // and never -0
  if (expected.low == expected.high) return {index, Finding::left_constant, Severity::medium, expected, 1};
  // How far beyond the limit, in widths of the range that was allowed.
  const double excess = (reached - sides_[side].limit) / (sides_[side].limit + sides_[side ^ 1U].limit);
  const Severity severity = excess > 2     ? Severity::critical
                            : excess > 0.5 ? Severity::high
                            : excess > 0.1 ? Severity::medium
                                           : Severity::low;
  const Finding finding = side == high_volatility  ? Finding::more_volatile
                          : side == low_volatility ? Finding::less_volatile
                                                   : Finding::left_range;
  return {index, finding, severity, expected, std::clamp(0.5 + excess, 0.5, 1.0)};
}

// At a period's end: whether a series that has always moved has stopped, and no alarm has said so yet.
bool RangeDetector::has_stuck() noexcept {
  const bool is_flat = sides_[high_value].periods[0] == -sides_[low_value].periods[0];
  has_been_flat_ |= is_flat ? samples_ <= warm_up() : flat_periods_ != 0;
  flat_periods_ = is_flat ? flat_periods_ + 1 : 0;
  return flat_periods_ == stuck_periods && !has_been_flat_ &&
         quiet_until_ + (stuck_periods + 1) * period <= samples_;
}

void RangeDetector::end_period() noexcept {
  for (Side& side : sides_) side.block = std::max(side.block, side.periods[0]);
  block_fill_ += period;
  if (block_fill_ == block_length_) end_block();

  std::array<double, 4> recent{};
  std::array<double, 4> edge{};
  std::array<double, 4> climb{};
  for (std::size_t side = 0; side != sides_.size(); ++side) {
    recent[side] = sides_[side].recent();
    edge[side] = std::max(recent[side], sides_[side].usual);
    climb[side] = climb_of(side);
  }
  const double youth = young_samples / static_cast<double>(samples_);
  for (std::size_t index = 0; index != sides_.size(); ++index) {
    Side& side = sides_[index];
    if (samples_ >= warm_up()) {
      side.limit = std::max(recent[index] + climb[index], side.usual + side.tail) +
                   threshold_ * (margin + youth * youth) * (edge[index] + edge[index ^ 1U]);
    }
    side.periods = {-infinity, side.periods[0], side.periods[1]};
  }

  // Once a huge value has left the recent range, the two averages forget it too.
  const double range = recent[high_value] + recent[low_value];
  if (mean_ > recent[high_value] + range || -mean_ > recent[low_value] + range) {
    mean_ = (recent[high_value] - recent[low_value]) / 2;
  }
  if (volatility_ > 2 * range) volatility_ = range / 4;
}

void RangeDetector::end_block() noexcept {
  block_fill_ = 0;
  if (block_count_ == max_blocks) {  // only at the longest length
    for (Side& side : sides_) std::copy(side.blocks.begin() + 1, side.blocks.end(), side.blocks.begin());
    --block_count_;
  }
  for (Side& side : sides_) side.blocks[block_count_] = std::exchange(side.block, -infinity);
  if (++block_count_ == max_blocks && block_length_ < longest_block) {
    block_count_ /= 2;
    block_length_ *= 2;
    for (Side& side : sides_) {
      for (std::size_t i = 0; i != block_count_; ++i)
        side.blocks[i] = std::max(side.blocks[2 * i], side.blocks[2 * i + 1]);
    }
  }

  std::array<std::array<double, max_blocks>, 4> descending{};
  for (std::size_t side = 0; side != sides_.size(); ++side) {
    descending[side] = sides_[side].blocks;
    std::sort(descending[side].begin(), descending[side].begin() + block_count_, std::greater{});
  }
  const std::size_t middle = block_count_ / 2;
  for (std::size_t side = 0; side != sides_.size(); ++side) {
    const double median = descending[side][middle];
    const double freak = median + freak_distance * std::max(0.0, median + descending[side ^ 1U][middle]);
    // The second largest, so that one incident does not widen the range for good.
    std::size_t usual = std::min<std::size_t>(1, block_count_ - 1);
    while (descending[side][usual] > freak) ++usual;
    sides_[side].usual = descending[side][usual];
    sides_[side].tail = (sides_[side].usual - median) * static_cast<double>(block_length_) / longest_block;
  }
}

}  // namespace ringtap::detect
