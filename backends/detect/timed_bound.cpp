#include "detect/timed_bound.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ringtap::detect {
namespace {

// 3 of 300 is not over 1%, whatever floating point says.
constexpr double rounding_error = 1e-12;

std::int64_t parts_of(std::int64_t whole, std::int64_t part) noexcept { return (whole + part - 1) / part; }

// Slices are aligned to the clock, so that they do not depend on when a series began.
std::int64_t end_of_slice(std::int64_t time, std::int64_t length) noexcept {
  return time - (time % length + length) % length + length;
}

}  // namespace

TimedBound::TimedBound(const Terms& terms, std::int64_t start)
    : terms_{terms},
      slice_seconds_{parts_of(terms.window, most_slices)},
      due_{end_of_slice(start, slice_seconds_)},
      slices_(static_cast<std::size_t>(parts_of(terms.window, slice_seconds_))) {
  terms_.window = slice_seconds_ * std::ssize(slices_);
  full_at_ = due_ + terms_.window;
}

void TimedBound::add(double value) noexcept {
  merge(open_, {1, terms_.measure != Measure::value ? value : terms_.bound.is_past(value) ? 1 : 0, value});
}

void TimedBound::add_requests(std::uint64_t all, std::uint64_t bad) noexcept {
  merge(open_, {static_cast<double>(all), static_cast<double>(bad)});
}

void TimedBound::merge(Sums& sums, const Sums& more) const noexcept {
  if (more.count == 0) return;
  if (sums.count == 0 || (terms_.bound.is_upper ? more.worst > sums.worst : more.worst < sums.worst))
    sums.worst = more.worst;
  sums.count += more.count;
  sums.amount += more.amount;
}

bool TimedBound::is_at_rest() const noexcept {
  if (!is_empty_ || open_.count != 0) return false;
  // Only a rate takes silence for an answer.
  return terms_.measure != Measure::rate || (is_open_ != terms_.bound.is_upper && !turning_since_);
}

auto TimedBound::advance(std::int64_t time) -> std::optional<Change> {
  while (due_ <= time) {
    if (is_at_rest()) {
      due_ = end_of_slice(time, slice_seconds_);
      break;
    }
    const Sums window = close_slice();
    const Verdict verdict = judge(window);
    if (auto change = follow(verdict, std::exchange(due_, due_ + slice_seconds_), window)) return change;
  }
  return std::nullopt;
}

// It adds up afresh, so that a huge value leaves no rounding error behind.
auto TimedBound::close_slice() noexcept -> Sums {
  slices_[oldest_] = std::exchange(open_, {});
  oldest_ = (oldest_ + 1) % slices_.size();
  Sums window;
  for (const Sums& slice : slices_) merge(window, slice);
  is_empty_ = window.count == 0;
  return window;
}

auto TimedBound::judge(const Sums& window) const noexcept -> Verdict {
  const Bound& bound = terms_.bound;
  const auto verdict = [](bool is_past, bool is_sure) {
    return !is_past ? Verdict::within : is_sure ? Verdict::past : Verdict::none;
  };
  const auto is_past = [&](double figure) {
    return bound.is_past(figure) && std::abs(figure - bound.value) > rounding_error * std::abs(bound.value);
  };
  const bool is_full = due_ >= full_at_;
  if (terms_.measure == Measure::rate)
    return verdict(is_past(window.amount / static_cast<double>(terms_.window)), is_full || bound.is_upper);
  if (window.count == 0) return Verdict::none;
  if (terms_.measure == Measure::mean) return verdict(is_past(window.amount / window.count), is_full);
  if (terms_.measure != Measure::value) {
    const bool is_sure =
        window.amount >= fewest_past && is_past(window.amount / std::max(window.count, fewest_requests));
    return verdict(is_past(window.amount / window.count), bound.value == 0 || is_sure);
  }
  if (!bound.quantile) return verdict(window.amount == window.count, true);
  const auto needed = static_cast<double>(bound.needed_of(static_cast<std::size_t>(window.count)));
  return verdict(window.amount >= needed, window.amount >= fewest_past);
}

auto TimedBound::follow(Verdict verdict, std::int64_t time, const Sums& window) noexcept
    -> std::optional<Change> {
  // Too few samples to begin an incident are still no calm.
  if (verdict == Verdict::none && (!is_open_ || window.count == 0)) return std::nullopt;
  if ((verdict != Verdict::within) == is_open_) {
    turning_since_.reset();
    return std::nullopt;
  }
  const std::int64_t since = turning_since_.value_or(time);
  const std::int64_t calm = std::min(std::max(terms_.window, terms_.lasting), longest_calm);
  turning_since_ = since;
  if (time - since < (is_open_ ? calm : terms_.lasting)) return std::nullopt;
  turning_since_.reset();
  is_open_ = !is_open_;
  return Change{!is_open_, time, since, window};
}

}  // namespace ringtap::detect
