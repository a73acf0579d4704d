// The hot path: a gate says whether an event is on, and write() puts it into the thread's ring.
// Everything that is not inline here is a cold path.
#pragma once

#include <atomic>

#include <ringtap/detail/clock.hpp>
#include <ringtap/detail/ring.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

// One gate for each event id. Call sites hold ids and the runtime holds the gates, so the runtime
// keeps no pointer into a plugin that may be unloaded. With no Monitor all are closed.
enum class Gate : std::uint8_t { closed, open, ask };
RINGTAP_API extern std::atomic<Gate> gates[max_event_types];

RINGTAP_INLINE Gate gate_of(EventId event) noexcept {
  // Acquire: pairs with the release in Runtime::set_gates(), and makes the choice of clock visible.
  return gates[event].load(std::memory_order_acquire);
}

struct Producer {
  Ring* ring;  // null until the thread's first emit
  ExperimentId experiment;
  bool busy;  // inside ringtap: an emit that sees this comes from a signal handler
};

// `__thread` has no initialisation guard, and initial-exec no call to __tls_get_addr.
RINGTAP_API extern __thread Producer producer __attribute__((tls_model("initial-exec")));

// Returns the thread's ring with room for `records` more, or counts a drop and returns null.
RINGTAP_API Ring* make_room(std::uint32_t records) noexcept;

// Counts an event that could not even be offered to a ring.
RINGTAP_API void count_stray_drop() noexcept;

RINGTAP_INLINE void set_busy(bool busy) noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  producer.busy = busy;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// The consumer read these lines a lap ago. Asking for them early hides the cost of taking them back.
RINGTAP_INLINE void prefetch_for_write(Ring& ring, std::uint64_t head) noexcept {
  constexpr std::uint64_t records_ahead = 16;
#if defined(__x86_64__)
  // __builtin_prefetch would need the host to be compiled with -mprfchw.
  __asm__ volatile("prefetchw %0" : : "m"(ring.at(head + records_ahead).time));
#else
  __builtin_prefetch(&ring.at(head + records_ahead), 1);
#endif
}

// What a record holds besides its time and experiment.
struct Contents {
  EventId event;
  std::uint16_t present;
  std::uint8_t tick_slots;
  std::uint64_t slots[record_slots];
};

// Reserves, fills in place and publishes one record. `stamp` gives its time, and is called after any
// wait for room.
template <class Stamp>
RINGTAP_INLINE void write(const Contents& contents, Stamp stamp) noexcept {
  if (RINGTAP_UNLIKELY(producer.busy)) return count_stray_drop();
  set_busy(true);
  Ring* ring = producer.ring;
  if (RINGTAP_UNLIKELY(ring == nullptr || ring->head.load(std::memory_order_relaxed) >=
                                              ring->limit.load(std::memory_order_relaxed))) {
    ring = make_room(1);
    if (ring == nullptr) return set_busy(false);
  }
  const std::uint64_t head = ring->head.load(std::memory_order_relaxed);
  Record& record = ring->at(head);
  prefetch_for_write(*ring, head);
  record.event = contents.event;
  record.experiment = producer.experiment;
  record.present = contents.present;
  record.continuations = 0;
  record.tick_slots = contents.tick_slots;
  // Spelled out, because a loop makes GCC copy the contents through the stack.
  record.slots[0] = contents.slots[0];
  record.slots[1] = contents.slots[1];
  record.slots[2] = contents.slots[2];
  record.slots[3] = contents.slots[3];
  record.slots[4] = contents.slots[4];
  record.slots[5] = contents.slots[5];
  record.time = stamp();
  // Release: pairs with the acquire in Drain::open_cursors(), and publishes the record's bytes.
  ring->head.store(head + 1, std::memory_order_release);
  set_busy(false);
}

struct Now {
  RINGTAP_INLINE std::uint64_t operator()() const noexcept { return read_clock(); }
};

struct At {
  std::uint64_t ticks;  // 0 leaves the stamp to the drain
  RINGTAP_INLINE std::uint64_t operator()() const noexcept { return ticks; }
};

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
