// A producer thread's cold paths: getting a ring, finding room in it, and giving it back.
#pragma once

#include <cstdint>

namespace ringtap::core {

// Once a process: from now on a thread that ends gives its ring back. Throws std::system_error.
void watch_thread_exits();

// This thread drains the rings, so its own emits must never wait for room.
void mark_consumer_thread() noexcept;

bool own_ring_has_records() noexcept;

// Lets go of the memory of a run that has ended. Other threads do so when they end, or join the next run.
void leave_ended_run() noexcept;

// In the child of a fork(): forgets the parent's ring without touching it.
void abandon_ring() noexcept;

// Events since the process began that were dropped without a ring to count them in.
std::uint64_t stray_drops() noexcept;

// The types of the events that were dropped since the last call. Those past the built-in ones share a bit.
constexpr std::uint64_t type_bit(unsigned event) noexcept {
  return std::uint64_t{1} << (event < 63 ? event : 63);
}
std::uint64_t take_dropped_types() noexcept;

}  // namespace ringtap::core
