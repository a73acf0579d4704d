#include "detect/limit_watch.hpp"

#include <cmath>
#include <utility>

#include "detect/numbers.hpp"

namespace ringtap::detect {
namespace {

constexpr std::size_t incident_gap = 20;  // samples

// Rounds up, ignoring rounding error: 0.99 * 100 is not 99 in floating point.
std::size_t whole_above(double number) noexcept {
  return static_cast<std::size_t>(std::ceil(number * (1 - 1e-12)));
}

}  // namespace

Range Bound::allowed() const noexcept { return is_upper ? Range{-infinity, value} : Range{value, infinity}; }

std::size_t Bound::needed_of(std::size_t count) const noexcept {
  const std::size_t rank = whole_above(quantile.value_or(0) * static_cast<double>(count));
  return is_upper ? count - rank + 1 : rank;
}

void LimitWatch::scan(std::span<const double> values, std::vector<Alarm>& alarms) {
  for (std::size_t i = 0; i != values.size(); ++i) {
    const bool is_beyond = is_past(values[i]);
    if (!(bound_.quantile ? add_to_quantile(is_beyond) : add_value(is_beyond))) continue;
    const double share =
        bound_.quantile ? static_cast<double>(past_) / static_cast<double>(is_past_.size()) : 1;
    const double quantile = bound_.quantile.value_or(0);
    alarms
        .emplace_back(
            Alarm{Finding::past_limit, harm_of(bound_.severity), bound_.allowed(), 1, quantile, share})
        .index = i;
  }
}

// Both return whether an incident begins.

bool LimitWatch::add_value(bool is_past) noexcept {
  return std::exchange(quiet_, is_past ? incident_gap : quiet_ - std::min<std::size_t>(quiet_, 1)) == 0 &&
         is_past;
}

// A quantile near its bound crosses it back and forth, so the incident lasts until half as many are past.
bool LimitWatch::add_to_quantile(bool is_past) {
  if (next_ == is_past_.size()) is_past_.push_back(false);
  past_ = past_ + (is_past ? 1 : 0) - (is_past_[next_] ? 1 : 0);
  is_past_[next_] = is_past;
  next_ = next_ + 1 == window_ ? 0 : next_ + 1;

  // With few samples the quantile would be one freak value, so those still to come count as within the bound.
  const double quantile = bound_.quantile.value_or(0);
  const std::size_t fewest = std::max(incident_gap, whole_above(2 / std::min(quantile, 1 - quantile)));
  const std::size_t count = std::max(is_past_.size(), std::min(window_, fewest));
  const std::size_t needed = bound_.needed_of(count);
  if (2 * past_ <= needed && past_ < needed) quiet_ = 0;
  return past_ >= needed && std::exchange(quiet_, 1) == 0;
}

}  // namespace ringtap::detect
