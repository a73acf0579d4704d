// Hedged requests: when to send a backup, and whether one can be afforded.
#pragma once

#include <atomic>
#include <chrono>

#include <ringtap/emit.hpp>
#include <ringtap/monitor.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

struct HedgePolicy {
  /// The delay is this quantile of the primary attempt's last 1,000 latencies. With none, it stays fixed.
  std::optional<double> quantile = 0.95;
  /// The delay until there are 10 latencies.
  std::chrono::nanoseconds delay = std::chrono::milliseconds{100};
  /// Backups, as a share of the requests so far.
  double budget = 0.1;
};

/// For any number of threads. Once made, it never locks, allocates or waits.
///
///     hedger.begin();                                    // and send the primary
///     if (!answered_within(hedger.delay()) && hedger.try_hedge()) send_backup();
///     hedger.finish(winner, elapsed);                    // and cancel the loser
///
/// The delay is learned from its own events. It stays as it is while they are off, after the Monitor's end,
/// and in a forked child. The budget holds regardless.
class Hedger {
 public:
  /// `strategy` labels its events. Throws std::invalid_argument unless the quantile is in (0, 1], the budget
  /// is 0 to 10, and the delay is not negative.
  RINGTAP_INLINE Hedger(Monitor& monitor, std::string_view strategy, const HedgePolicy& policy = {})
      : Hedger{monitor, Label{strategy}, policy} {}

  Hedger(const Hedger&) = delete;
  Hedger& operator=(const Hedger&) = delete;

  /// How long to wait for the primary before trying a backup. One atomic load.
  std::chrono::nanoseconds delay() const noexcept {
    return std::chrono::nanoseconds{delay_.load(std::memory_order_relaxed)};
  }

  /// Call it as a request's primary attempt is sent. Adds to the budget, and emits hedging::Dispatch.
  RINGTAP_INLINE void begin() noexcept {
    // Mostly the credit is full, and threads only read its cache line.
    if (credit_.load(std::memory_order_relaxed) < most_credit)
      credit_.fetch_add(earning_, std::memory_order_relaxed);
    RINGTAP_EMIT(hedging::Dispatch{strategy_, 0});
  }

  /// Whether the budget allows a backup. If so, spends it and emits a Dispatch for attempt `attempt`.
  RINGTAP_INLINE bool try_hedge(int attempt = 1) noexcept {
    std::int64_t credit = credit_.load(std::memory_order_relaxed);
    do {
      if (credit < backup_price) return false;
    } while (!credit_.compare_exchange_weak(credit, credit - backup_price, std::memory_order_relaxed));
    RINGTAP_EMIT(hedging::Dispatch{strategy_, attempt});
    return true;
  }

  /// Emits hedging::Winner: attempt `winner` (0 is the primary) answered `elapsed` after begin().
  RINGTAP_INLINE void finish(int winner, Duration elapsed) const noexcept {
    RINGTAP_EMIT(hedging::Winner{strategy_, winner, elapsed});
  }

 private:
  static constexpr std::int64_t backup_price = 1'000'000;
  static constexpr std::int64_t most_credit = 32 * backup_price;  // bounds a burst of backups

  RINGTAP_API Hedger(Monitor& monitor, Label strategy, const HedgePolicy& policy);

  // All is relaxed: each is a number on its own, and publishes nothing else.
  const Label strategy_;
  std::int64_t earning_ = 0;  // for each request
  std::atomic<std::int64_t> delay_;
  alignas(detail::false_sharing_bytes) std::atomic<std::int64_t> credit_{0};
  Subscription learner_;  // last: it writes to `delay_`
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
