// How long the consumer naps. One that spins steals the rings' cache lines, and doubles the cost of an
// emit; fixed short naps burn CPU. So the nap follows the rate of events.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace ringtap::core {

class NapSchedule {
 public:
  using Nanoseconds = std::chrono::nanoseconds;

  // Below this, going to sleep costs as much as the nap saves.
  static constexpr Nanoseconds shortest = std::chrono::microseconds{20};
  // While events flow, this bounds the time to an alarm, at about 0.5% of a core.
  static constexpr Nanoseconds longest_while_active = std::chrono::milliseconds{10};

  NapSchedule(std::uint64_t ring_records, Nanoseconds longest) noexcept
      : target_{static_cast<double>(ring_records) / 8}, longest_{longest} {}

  // `fullest` records gathered in one ring during `elapsed`. Zero means no nap: drain again at once.
  Nanoseconds next(std::uint64_t fullest, Nanoseconds elapsed) noexcept {
    Nanoseconds nap = std::min(2 * last_, longest_);  // slow to relax: a burst's pause is not its end
    if (fullest != 0) {
      const auto until_target = elapsed * (target_ / static_cast<double>(fullest));
      nap = std::min({nap, longest_while_active, std::chrono::duration_cast<Nanoseconds>(until_target)});
    }
    last_ = std::max(nap, shortest);
    return static_cast<double>(fullest) > 2 * target_ ? Nanoseconds::zero() : last_;
  }

 private:
  double target_;  // an eighth of a ring: half of what makes a producer wake the consumer
  Nanoseconds longest_;
  Nanoseconds last_ = shortest;
};

}  // namespace ringtap::core
