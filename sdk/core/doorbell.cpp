#include "core/doorbell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace ringtap::core {

// std::atomic::wait has no timeout, and a condition variable would put a lock on the producer's path.

void Doorbell::nap(std::chrono::nanoseconds length) noexcept {
  const State napping = length <= short_nap ? State::short_nap : State::long_nap;
  // Acquire, here and below: pairs with the release in ring() and nudge().
  if (state_.exchange(napping, std::memory_order_acquire) != State::rung) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(length);
    const timespec timeout{seconds.count(), (length - seconds).count()};
    syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, napping, &timeout);
  }
  state_.exchange(State::awake, std::memory_order_acquire);
}

void Doorbell::ring() noexcept {
  const State before = state_.exchange(State::rung, std::memory_order_release);
  if (before == State::short_nap || before == State::long_nap) wake();
}

void Doorbell::nudge() noexcept {
  State before = state_.load(std::memory_order_relaxed);
  while (before == State::awake || before == State::long_nap) {
    if (state_.compare_exchange_weak(before, State::rung, std::memory_order_release,
                                     std::memory_order_relaxed)) {
      if (before == State::long_nap) wake();
      return;
    }
  }
}

void Doorbell::wake() noexcept { syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace ringtap::core
