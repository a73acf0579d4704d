// How a napping thread is woken: one futex word, one sleeper, any number of ringers.
//
//             nap()              ring(), or nudge() in a long nap
//   awake ──────────▶ napping ──────────────────────────────────▶ rung ──▶ awake, when nap() returns
//     └────────────────── ring(), nudge() ─────────────────────────▲
//
// No wake-up is lost, because every change is a read-modify-write of the one word. A ringer either
// comes before the sleeper's exchange, which then finds `rung`, skips the nap and acquires what the
// ringer wrote; or after it, and then finds the nap and ends it.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace ringtap::core {

class Doorbell {
 public:
  // A nap up to this long is not worth a system call on a producer's thread.
  static constexpr std::chrono::microseconds short_nap{500};

  // For the sleeper. Returns early, or at once, if the bell was rung since the last nap() returned.
  void nap(std::chrono::nanoseconds length) noexcept;

  // Ends any nap. What the caller wrote before is visible to the sleeper after.
  void ring() noexcept;

  // Ends a long nap, and leaves a short one to run out. Only a hint, but cheap to repeat.
  void nudge() noexcept;

 private:
  enum class State : std::uint32_t { awake, rung, short_nap, long_nap };

  void wake() noexcept;

  std::atomic<State> state_{State::awake};
};

}  // namespace ringtap::core
