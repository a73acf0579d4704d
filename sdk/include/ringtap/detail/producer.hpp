// The hot path: a gate says whether an event is on, and write() puts it into the thread's ring.
// Everything that is not inline here is a cold path.
#pragma once

#include <atomic>

#include <ringtap/detail/clock.hpp>
#include <ringtap/detail/ring.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

enum class Gate : std::uint8_t { closed, open, ask };

// What the runtime tells every emit. For the built-in events it is one cache line.
struct alignas(64) Switches {
  std::atomic<std::uint32_t> run;  // goes up when a Monitor ends, which voids every thread's cursor
  // One for each event id. Call sites hold ids and the runtime holds the gates, so the runtime keeps no
  // pointer into a plugin that may be unloaded. With no Monitor all are closed.
  std::atomic<Gate> gates[max_event_types];
};
RINGTAP_API extern Switches switches;

RINGTAP_INLINE Gate gate_of(EventId event) noexcept {
  // Acquire: pairs with the release in Runtime::set_gates(), and makes the choice of clock visible.
  return switches.gates[std::size_t{event}].load(std::memory_order_acquire);
}

// All that an emit needs to know of its thread. So it loads nothing from the ring: with cold caches, the
// misses of the record and of the ring's head overlap, and neither waits for the other.
struct Producer {
  // Laid out as a record's `event` and `experiment`. The event half is 0, except while the thread is
  // busy inside ringtap: an emit that finds it set comes from a signal handler.
  std::uint32_t tag;

  // The cursor: while `run` is that of the switches, positions in [head, limit) are free, and lie in a row.
  // Whatever needs the cold path lowers the limit: the ring's end, a wake-up that is due, a spill. It is 0 if
  // the thread has no ring, or the clock is not the CPU's counter.
  std::uint32_t run;
  std::uint64_t head;  // a copy of the ring's
  std::uint64_t limit;
  std::uintptr_t lap;  // the address of a position in that row is lap + position * sizeof(Record)
  Ring* ring;          // or null

  OpenScopes* scopes;  // never null: those of the thread's ring, or else some with no free slot
  std::int64_t last_span;
};

// `__thread` has no initialisation guard, and initial-exec no call to __tls_get_addr.
RINGTAP_API extern __thread Producer producer __attribute__((tls_model("initial-exec")));

inline constexpr std::uint32_t event_half = 0xffff;
inline constexpr unsigned experiment_shift = 16;
static_assert(offsetof(Record, experiment) == offsetof(Record, event) + experiment_shift / 8);

RINGTAP_INLINE void set_tag(std::uint32_t tag) noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  producer.tag = tag;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

RINGTAP_INLINE bool is_busy() noexcept { return (producer.tag & event_half) != 0; }
RINGTAP_INLINE void set_busy(bool busy) noexcept {
  set_tag((producer.tag & ~event_half) | (busy ? event_half : 0));
}

RINGTAP_INLINE ExperimentId current_experiment() noexcept {
  return static_cast<ExperimentId>(producer.tag >> experiment_shift);
}
RINGTAP_INLINE void set_experiment(ExperimentId experiment) noexcept {
  producer.tag = (producer.tag & event_half) | std::uint32_t{experiment} << experiment_shift;
}

// What a record holds besides its time and its tag.
struct Contents {
  std::uint16_t present;
  std::uint8_t tick_slots;
  std::uint64_t slots[record_slots];
};

RINGTAP_INLINE bool is_past_limit(std::uint64_t position) noexcept {
  return RINGTAP_UNLIKELY(position >= producer.limit) ||
         RINGTAP_UNLIKELY(producer.run != switches.run.load(std::memory_order_relaxed));
}

// For a position that is not past the limit.
RINGTAP_INLINE Record* record_at(std::uint64_t position) noexcept {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): as a pointer, `lap` would lie outside the ring
  return reinterpret_cast<Record*>(producer.lap + position * sizeof(Record));
}

// A record's time is ticks that the caller has read, or one of these.
inline constexpr std::uint64_t stamp_now = ~std::uint64_t{0};
inline constexpr std::uint64_t no_stamp = 0;  // left to the drain

// Tells the compiler that a reading of the clock is not stamp_now.
RINGTAP_INLINE std::uint64_t ticks(std::uint64_t reading) noexcept {
  if (reading == stamp_now) __builtin_unreachable();
  return reading;
}

// write(), for when the cursor's limit is reached: finds room, or counts a drop. Clears the busy mark.
RINGTAP_API __attribute__((cold)) void write_past_limit(const Contents& contents,
                                                        std::uint64_t stamp) noexcept;

// Counts an event that could not even be offered to a ring. Not marked cold: from that, GCC 12 can conclude
// that all of a span's code is cold, and optimise it for size.
RINGTAP_API void count_stray_drop() noexcept;

// Joins the run, which in a forked child starts it, and then reads the clock.
RINGTAP_API std::uint64_t get_ring_and_time() noexcept;

// Reads the clock for the start of a timing, which must not include the set-up of a thread's first emit.
RINGTAP_INLINE std::uint64_t start_timing() noexcept {
  return ticks(RINGTAP_UNLIKELY(is_past_limit(0)) ? get_ring_and_time() : read_cpu_counter());
}

// Shows that this thread is in a scope. Returns the place to give to close_scope().
RINGTAP_INLINE unsigned open_scope(NameId series, std::uint64_t start) noexcept {
  std::atomic<std::uint64_t>* const slots = producer.scopes->slots;
  unsigned place = 0;
  while (slots[place].load(std::memory_order_relaxed) != 0) {
    if (RINGTAP_UNLIKELY(++place == OpenScopes::capacity)) return place;
  }
  // Release: pairs with the acquire in read_open_scopes(), and makes the series' name visible.
  slots[place].store(OpenScopes::slot_of(series, start), std::memory_order_release);
  return place;
}

// For a scope that began on another thread, as a coroutine's may, or under an earlier Monitor.
RINGTAP_API __attribute__((cold)) void close_scope_elsewhere(unsigned place, std::uint64_t slot) noexcept;

RINGTAP_INLINE void close_scope(unsigned place, NameId series, std::uint64_t start) noexcept {
  if (RINGTAP_UNLIKELY(place == OpenScopes::capacity)) return;
  std::atomic<std::uint64_t>& own = producer.scopes->slots[place];
  const std::uint64_t slot = OpenScopes::slot_of(series, start);
  if (RINGTAP_UNLIKELY(own.load(std::memory_order_relaxed) != slot))
    return close_scope_elsewhere(place, slot);
  own.store(0, std::memory_order_relaxed);
}

// The consumer read these lines a lap ago. Asking for them early hides the cost of taking them back.
// Near the ring's end this asks for memory beyond it, which is harmless and cheaper than wrapping.
RINGTAP_INLINE void prefetch_for_write(const Record& record) noexcept {
  constexpr std::size_t bytes_ahead = 40 * sizeof(Record);
#if defined(__x86_64__)
  // __builtin_prefetch would need the host to be compiled with -mprfchw.
  __asm__ volatile("prefetchw %c1(%0)" : : "r"(&record), "i"(bytes_ahead));
#else
  __asm__ volatile("prfm pstl1keep, [%0, %1]" : : "r"(&record), "i"(bytes_ahead));
#endif
}

// With no clock read to pace it, a burst has more lines under way than the first-level cache can wait for.
// The second level has room for more, so they are fetched that far first.
RINGTAP_INLINE void prefetch_from_afar(const Record& record) noexcept {
  constexpr std::size_t bytes_ahead = 128 * sizeof(Record);
#if defined(__x86_64__)
  __asm__ volatile("prefetcht1 %c1(%0)" : : "r"(&record), "i"(bytes_ahead));
#else
  __asm__ volatile("prfm pldl2keep, [%0, %1]" : : "r"(&record), "i"(bytes_ahead));
#endif
}

// Without a clock read, the number of stores limits an emit. If `second` is a constant 0, one store will do.
RINGTAP_INLINE void store_pair(std::uint64_t* to, std::uint64_t first, std::uint64_t second) noexcept {
  if (__builtin_constant_p(second) && second == 0) {
    const std::uint64_t __attribute__((vector_size(16))) pair = {first, 0};
    __builtin_memcpy(to, &pair, sizeof pair);
  } else {
    to[0] = first;
    to[1] = second;
  }
}

RINGTAP_INLINE void store_header(Record& record, std::uint64_t stamp, std::uint32_t tag,
                                 std::uint16_t present, std::size_t continuations,
                                 std::uint8_t tick_slots) noexcept {
  static_assert(offsetof(Record, present) == 12 && offsetof(Record, continuations) == 14);
  record.time = stamp == stamp_now ? read_cpu_counter() : stamp;
  const std::uint64_t word = tag | std::uint64_t{present} << 32U | std::uint64_t{continuations} << 48U |
                             std::uint64_t{tick_slots} << 56U;
  __builtin_memcpy(reinterpret_cast<char*>(&record) + offsetof(Record, event), &word, sizeof word);
}

RINGTAP_INLINE void publish(std::uint64_t head) noexcept {
  producer.head = head;
  // Release: pairs with the acquires in Drain::open_cursors() and RingPool::counts(), and publishes all the
  // records of the event at once, with their count.
  producer.ring->head.store(head, std::memory_order_release);
}

RINGTAP_INLINE void add_as_only_writer(std::atomic<std::uint64_t>& counter, std::uint64_t amount) noexcept {
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

// Some 30 instructions overlap with the read of the counter, and each one beyond them adds to the cost. So
// nothing is left to do here after a cold path, and no register is saved for one.
RINGTAP_INLINE void write(std::uint32_t event, const Contents& contents, std::uint64_t stamp) noexcept {
  const std::uint32_t idle = producer.tag;
  if (RINGTAP_UNLIKELY((idle & event_half) != 0)) return count_stray_drop();
  const std::uint32_t tag = idle | event;
  set_tag(tag);
  const std::uint64_t head = producer.head;
  const std::uint64_t* slots = contents.slots;
  if (is_past_limit(head)) {
    // A copy made here, so that `contents` itself has no address and stays in registers.
    return write_past_limit(
        {contents.present, contents.tick_slots, {slots[0], slots[1], slots[2], slots[3], slots[4], slots[5]}},
        stamp);
  }
  Record& record = *record_at(head);
  if (__builtin_constant_p(stamp) && stamp == no_stamp) prefetch_from_afar(record);
  prefetch_for_write(record);
  store_header(record, stamp, tag, contents.present, 0, contents.tick_slots);
  // Spelled out, because a loop makes GCC copy the contents through the stack.
  store_pair(record.slots, slots[0], slots[1]);
  store_pair(record.slots + 2, slots[2], slots[3]);
  store_pair(record.slots + 4, slots[4], slots[5]);
  publish(head + 1);
  set_tag(idle);
}

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
