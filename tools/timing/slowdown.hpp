// How much slower one of two conditions is, from pairs of timings whose order was drawn at random. Drift and
// periodic work then fall on either side alike, and the pairs' differences are symmetric about the truth.
#pragma once

#include <span>

namespace ringtap::timing {

inline constexpr double confidence = 0.99;
inline constexpr std::size_t fewest_pairs = 10;

// The times of the same amount of work. Both are positive.
struct TimedPair {
  double subject;
  double baseline;
};

// In shares of the baseline's time.
struct Interval {
  double estimate = 0;
  double low = 0;
  double high = 0;
};

struct Slowdown {
  Interval typical;        // without a fifth of the pairs at each end: narrow, and blind to a rare cost
  Interval overall;        // of the totals: as wide as the slowest stretches make it
  bool is_uneven = false;  // they differ by more than chance, so `typical` would mislead

  const Interval& best() const noexcept { return is_uneven ? overall : typical; }
};

// Takes at least fewest_pairs.
Slowdown estimate_slowdown(std::span<const TimedPair> pairs);

}  // namespace ringtap::timing
