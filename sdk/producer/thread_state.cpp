#include "producer/thread_state.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <system_error>

#include <ringtap/emit.hpp>

#include "core/encode.hpp"
#include "producer/introduction.hpp"
#include "producer/runtime.hpp"

namespace ringtap {

namespace {
detail::OpenScopes no_free_slot{{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, {}, {}};
static_assert(detail::OpenScopes::capacity == 16);
}

__thread detail::Producer detail::producer
    __attribute__((tls_model("initial-exec"))){0, 0, 0, 0, 0, nullptr, &no_free_slot, 0};

namespace core {
namespace {

using detail::producer;

// What the hot path does not need to see. Changed only while the thread is marked busy.
struct ThreadState {
  RingPool* pool;   // holds a reference
  RingIndex index;  // of Producer::ring, if there is one
  Introduction introduction;
  bool never_wakes;
  bool is_consumer;
};

__thread ThreadState self __attribute__((tls_model("initial-exec")));

std::atomic<std::uint64_t> strays{0};
std::atomic<std::uint64_t> dropped_types{0};
pthread_key_t exit_key;

// An emit may sit between a failed call and the test of its errno.
class ErrnoKept {
 public:
  ErrnoKept() = default;
  ~ErrnoKept() { errno = saved_; }
  ErrnoKept(const ErrnoKept&) = delete;
  ErrnoKept& operator=(const ErrnoKept&) = delete;

 private:
  int saved_ = errno;
};

// Returns the ring that the thread had, or null.
Ring* forget_ring() noexcept {
  producer.limit = 0;
  producer.scopes = &no_free_slot;
  return std::exchange(producer.ring, nullptr);
}

void leave_pool() noexcept {
  const boost::intrusive_ptr<RingPool> pool{std::exchange(self.pool, nullptr), false};
  Ring* const ring = forget_ring();
  if (ring == nullptr) return;
  for (auto& slot : ring->scopes.slots) slot.store(0, std::memory_order_relaxed);
  pool->release(self.index);
}

// A key's destructor runs after those of all thread_local objects. If another key's destructor emits
// later still, that takes a ring again, and the C library calls this again.
void on_thread_exit(void* /*value*/) {
  detail::set_busy(true);
  leave_pool();
  detail::set_busy(false);
}

// Returns whether a run is in progress. Even so, the thread may be left without a ring.
bool join_run() noexcept {  // NOLINT(bugprone-exception-escape): the runtime is made by now
  // Runtime::end_run() closes the pool and then raises this. So either it is stale, or the pool is seen
  // closed.
  producer.run = detail::switches.run.load();
  if (self.pool == nullptr || self.pool->is_closed()) {
    leave_pool();
    self.pool = Runtime::instance().pool().detach();
    if (self.pool == nullptr) return false;
    pthread_setspecific(exit_key, &self);
  }
  if (producer.ring == nullptr) {
    if (const auto index = self.pool->acquire()) {
      self.index = *index;
      producer.ring = &self.pool->ring(*index);
      self.introduction.begin(*producer.ring);
      producer.scopes = &producer.ring->scopes;
    }
  }
  return true;
}

// Returns false if the run ended first. With a large ring it sleeps at once: a producer that stays just
// behind the consumer burns a core, and its prefetches take the very lines that are to be read next.
bool wait_for_room(RingPool& pool, const Ring& ring, std::uint64_t needed_tail) noexcept {
  constexpr std::uint64_t large_ring = 8192;  // records: it outlasts the shortest sleep
  const int yields =
      ring.capacity() < large_ring ? 64 : 0;  // enough for a small one to be drained, with no timer
  constexpr long first_sleep = 20'000;        // nanoseconds: less than a default ring takes to drain
  constexpr long longest_sleep = 1'000'000;   // against a stalled consumer, polling costs next to nothing
  pool.doorbell().ring();
  long sleep = first_sleep;
  for (int round = 0; ring.tail.load(std::memory_order_relaxed) < needed_tail;
       round = std::min(round + 1, yields)) {
    if (pool.is_closed()) return false;
    if (round < yields) {
      sched_yield();
    } else {
      const timespec length{0, sleep};
      syscall(SYS_nanosleep, &length, nullptr);  // nanosleep() is a cancellation point, and would throw
      sleep = std::min(2 * sleep, longest_sleep);
    }
  }
  return true;
}

// How far the producer may write before it comes back here. It stops when a quarter of the ring is
// waiting, to wake the consumer, and after that often enough to wake it again.
std::uint64_t next_limit(std::uint64_t tail, std::uint64_t end, std::uint64_t capacity) noexcept {
  const std::uint64_t quarter_full = tail + capacity / 4;
  return end <= quarter_full ? quarter_full : std::min(tail + capacity, end + capacity / 16);
}

void note_type_dropped(std::uint64_t bits) noexcept {
  if ((dropped_types.load(std::memory_order_relaxed) & bits) != bits) dropped_types |= bits;
}

void count_drop(const Record& event) noexcept {
  note_type_dropped(type_bit(event.event));
  if (producer.ring != nullptr) {
    detail::add_as_only_writer(producer.ring->dropped, 1);
  } else {
    strays.fetch_add(1, std::memory_order_relaxed);
  }
}

// The caller has seen that there is room.
void append(Ring& ring, std::span<const Record> event) noexcept {
  std::uint64_t head = ring.head.load(std::memory_order_relaxed);
  for (const Record& record : event) {
    detail::prefetch_for_write(ring.at(head));
    ring.at(head++) = record;
  }
  detail::add_as_only_writer(ring.continuations, event.size() - 1);
  detail::publish(head);
}

// Lets the hot path write on from the head: up to `limit`, but not around the ring's end.
void open_cursor(Ring& ring, std::uint64_t limit) noexcept {
  if (!detail::use_cpu_counter.load(std::memory_order_relaxed)) return;
  const std::uint64_t lap_start = producer.head & ~(ring.capacity() - 1);
  producer.lap = reinterpret_cast<std::uintptr_t>(&ring.at(0)) - lap_start * sizeof(Record);
  producer.limit = std::min(limit, lap_start + ring.capacity());
}

// Writes and opens the cursor anew, or spills, or waits, or counts a drop.
__attribute__((noinline)) void write_beyond_limit(std::span<const Record> event) noexcept {
  const ErrnoKept errno_kept;
  Introduction& introduction = self.introduction;
  Introduction::Wrapped room;
  producer.limit = 0;  // and so it stays during a spill, when the consumer moves the head
  while (join_run()) {
    if (producer.ring == nullptr) return count_drop(event.front());
    Ring& ring = *producer.ring;
    RingPool& pool = *self.pool;
    if (!self.never_wakes) introduction.look_for_new_name(ring);
    const std::span<const Record> records = introduction.introduce(ring, event, room);
    if (const Reserves::Spill spill = pool.reserves().continue_spill(ring, records);
        spill != Reserves::Spill::ended)
      return spill == Reserves::Spill::written ? introduction.done() : count_drop(event.front());
    const std::uint64_t capacity = ring.capacity();
    const std::uint64_t end = ring.head.load(std::memory_order_relaxed) + records.size();
    // Acquire: pairs with the release in Drain::hand_over(). The consumer has read all before the tail.
    const std::uint64_t tail = ring.tail.load(std::memory_order_acquire);
    if (end - tail > capacity / 4 && !self.never_wakes) pool.doorbell().nudge();

    if (end - tail <= capacity) {
      const std::uint64_t most = next_limit(tail, end, capacity);
      append(ring, records);
      open_cursor(ring, self.never_wakes ? most : std::clamp(introduction.next_look(), end, most));
      return introduction.done();
    }
    if (pool.settings().overflow == Overflow::drop || self.is_consumer)
      return pool.reserves().begin_spill(ring, records) ? introduction.done() : count_drop(event.front());
    if (!wait_for_room(pool, ring, end - capacity)) return count_drop(event.front());
  }
}

void write_event(std::span<Record> event, std::uint64_t stamp) noexcept {
  event.front().time = stamp == detail::stamp_now ? detail::read_clock() : stamp;
  event.front().experiment = detail::current_experiment();
  detail::is_past_limit(producer.head + event.size() - 1) ? write_beyond_limit(event)
                                                          : append(*producer.ring, event);
}

}  // namespace

void watch_thread_exits() {
  if (const int error = pthread_key_create(&exit_key, on_thread_exit); error != 0) {
    throw std::system_error{error, std::generic_category(), "ringtap: no thread-specific key is left"};
  }
}

void mark_consumer_thread() noexcept { self.is_consumer = true; }

bool own_ring_has_records() noexcept {
  return producer.ring != nullptr &&
         (producer.ring->spill.load() != 0 || producer.ring->head.load() != producer.ring->tail.load());
}

void leave_ended_run() noexcept {
  if (detail::is_busy()) return;
  detail::set_busy(true);
  if (self.pool != nullptr && self.pool->is_closed()) leave_pool();
  detail::set_busy(false);
}

void abandon_ring() noexcept {
  forget_ring();
  self.pool = nullptr;
  self.is_consumer = false;
}

std::uint64_t stray_drops() noexcept { return strays.load(std::memory_order_relaxed); }

std::uint64_t take_dropped_types() noexcept { return dropped_types.exchange(0); }

}  // namespace core

void detail::count_stray_drop() noexcept {
  core::note_type_dropped(~std::uint64_t{0});
  core::strays.fetch_add(1, std::memory_order_relaxed);
}

void detail::write_past_limit(const Contents& contents, std::uint64_t stamp) noexcept {
  Record record{0, static_cast<EventId>(producer.tag), 0, contents.present, 0, contents.tick_slots, {}};
  std::ranges::copy(contents.slots, record.slots);
  core::write_event({&record, 1}, stamp);
  set_busy(false);
}

void detail::write_long(EventId event, const LongContents& contents, std::uint64_t stamp,
                        std::uint8_t tick_slots) noexcept {
  if (is_busy()) return count_stray_drop();
  core::EncodedEvent encoded{event, contents};
  encoded.front().tick_slots = tick_slots;
  set_busy(true);
  core::write_event({&encoded.front(), encoded.records().size()}, stamp);
  set_busy(false);
}

std::uint64_t detail::get_ring_and_time() noexcept {
  if (!is_busy()) {
    const core::ErrnoKept errno_kept;
    set_busy(true);
    core::join_run();
    set_busy(false);
  }
  return read_clock();
}

// A slot's thread fills it only while it is free, so the two never write over each other.
void detail::close_scope_elsewhere(unsigned place, std::uint64_t slot) noexcept {
  if (is_busy() || gate_of(unregistered_event) == Gate::closed)
    return;  // that gate is closed only between runs
  const core::ErrnoKept errno_kept;
  set_busy(true);
  bool is_closed = !core::join_run();
  if (!is_closed) {
    core::self.pool->for_each_warm([&](core::RingIndex /*index*/, Ring& ring) {
      std::atomic<std::uint64_t>& theirs = ring.scopes.slots[place];
      std::uint64_t expected = slot;
      is_closed = is_closed || (theirs.load(std::memory_order_relaxed) == slot &&
                                theirs.compare_exchange_strong(expected, 0, std::memory_order_relaxed));
    });
  }
  set_busy(false);
}

std::int64_t detail::take_span_ids() noexcept {
  static std::atomic<std::int64_t> blocks{0};
  return blocks.fetch_add(1, std::memory_order_relaxed) * span_ids_in_block;
}

void detail::prepare_producer(const ThreadOptions& options) noexcept {
  if (is_busy()) return;
  const core::ErrnoKept errno_kept;
  set_busy(true);
  core::self.never_wakes = !options.wakes_consumer;
  if (core::join_run() && producer.ring != nullptr) {
    core::self.introduction.read_name(*producer.ring);
    core::self.pool->fault_in(core::self.index);
  }
  set_busy(false);
}

}  // namespace ringtap
