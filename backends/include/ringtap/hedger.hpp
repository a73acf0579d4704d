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
  /// What backups may cost, as a share of what the requests so far have. With no Hedger::Cost, each costs 1.
  double budget = 0.1;
};

/// For any number of threads. Once made, it never locks, allocates or waits.
///
///     hedger.begin();                                    // and send the primary
///     if (!answered_within(hedger.delay()) && hedger.try_hedge()) send_backup();
///     hedger.finish(winner, elapsed);                    // and cancel the loser
///
/// Slow requests are often the large ones, so a few backups can be much more work. To bound the work, give
/// begin() and try_hedge() the request's Cost.
///
/// The delay is learned from its own events. It stays as it is while they are off, after the Monitor's end,
/// and in a forked child. The budget holds regardless.
class Hedger {
 public:
  /// The work of one attempt, in any one unit: tokens, bytes or money. An estimate will do. One that is
  /// negative or not finite earns no budget, and gets no backup.
  struct Cost {
    double amount = 1;
  };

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
  RINGTAP_INLINE void begin() noexcept { begin(Cost{}); }
  RINGTAP_INLINE void begin(Cost cost) noexcept {
    // Mostly the credit is full, and threads only read its cache line.
    double credit = credit_.load(std::memory_order_relaxed);
    while (
        is_valid(cost) && credit < most_saved * price_of(cost) &&
        !credit_.compare_exchange_weak(credit, credit + earning_ * cost.amount, std::memory_order_relaxed)) {
    }
    RINGTAP_EMIT(hedging::Dispatch{strategy_, 0, cost.amount});
  }

  /// Whether the budget allows a backup. If so, spends it and emits a Dispatch for attempt `attempt`.
  /// If begin() is given costs, this must be too.
  RINGTAP_INLINE bool try_hedge(int attempt = 1) noexcept { return try_hedge(Cost{}, attempt); }
  RINGTAP_INLINE bool try_hedge(Cost cost, int attempt = 1) noexcept {
    double credit = credit_.load(std::memory_order_relaxed);
    do {
      if (!is_valid(cost) || credit < price_of(cost)) return false;
    } while (!credit_.compare_exchange_weak(credit, credit - price_of(cost), std::memory_order_relaxed));
    RINGTAP_EMIT(hedging::Dispatch{strategy_, attempt, cost.amount});
    return true;
  }

  /// Emits hedging::Winner: attempt `winner` (0 is the primary) answered `elapsed` after begin().
  RINGTAP_INLINE void finish(int winner, Duration elapsed) const noexcept {
    RINGTAP_EMIT(hedging::Winner{strategy_, winner, elapsed});
  }

 private:
  // Credit is in millionths of a cost, so that whole costs add up exactly.
  static constexpr double credit_per_cost = 1e6;
  // A request earns nothing while the credit would buy this many backups of it. That bounds a burst of them.
  static constexpr double most_saved = 32;
  static constexpr double most_cost = 1e300;  // keeps the credit finite

  static constexpr bool is_valid(Cost cost) noexcept { return cost.amount >= 0 && cost.amount <= most_cost; }
  static constexpr double price_of(Cost cost) noexcept { return cost.amount * credit_per_cost; }

  RINGTAP_API Hedger(Monitor& monitor, Label strategy, const HedgePolicy& policy);

  // All is relaxed: each is a number on its own, and publishes nothing else.
  const Label strategy_;
  double earning_ = 0;  // credit, for a cost of 1
  std::atomic<std::int64_t> delay_;
  alignas(detail::false_sharing_bytes) std::atomic<double> credit_{0};
  Subscription learner_;  // last: it writes to `delay_`
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
