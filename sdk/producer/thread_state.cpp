#include "producer/thread_state.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <ringtap/emit.hpp>

#include "producer/runtime.hpp"

namespace ringtap {

__thread detail::Producer detail::producer __attribute__((tls_model("initial-exec")));

namespace core {
namespace {

using detail::producer;

// What the hot path does not need to see. Changed only while the thread is marked busy.
struct ThreadState {
  RingPool* pool;  // holds a reference
  RingIndex ring;  // meaningful while producer.ring is set
  bool never_wakes;
  bool is_consumer;
};

__thread ThreadState self __attribute__((tls_model("initial-exec")));

std::atomic<std::uint64_t> strays{0};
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

void leave_pool() noexcept {
  const boost::intrusive_ptr<RingPool> pool{std::exchange(self.pool, nullptr), false};
  if (std::exchange(producer.ring, nullptr) != nullptr) pool->release(self.ring);
}

// A key's destructor runs after those of all thread_local objects. If another key's destructor emits
// later still, that takes a ring again, and the C library calls this again.
void on_thread_exit(void* /*value*/) {
  detail::set_busy(true);
  leave_pool();
  detail::set_busy(false);
}

// Returns whether a run is in progress. Even so, the thread may be left without a ring.
bool join_run() noexcept {
  if (self.pool == nullptr || self.pool->is_closed()) {
    leave_pool();
    self.pool = Runtime::instance().pool().detach();
    if (self.pool == nullptr) return false;
    pthread_setspecific(exit_key, &self);
  }
  if (producer.ring == nullptr) {
    if (const auto index = self.pool->acquire()) {
      self.ring = *index;
      producer.ring = &self.pool->ring(*index);
    }
  }
  return true;
}

// Returns false if the run ended first.
bool wait_for_room(RingPool& pool, const Ring& ring, std::uint64_t needed_tail) noexcept {
  constexpr int yields = 64;                 // enough for a small ring to be drained, with no timer
  constexpr long first_sleep = 20'000;       // nanoseconds: less than a default ring takes to drain
  constexpr long longest_sleep = 1'000'000;  // against a stalled consumer, polling costs next to nothing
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

}  // namespace

void watch_thread_exits() {
  if (const int error = pthread_key_create(&exit_key, on_thread_exit); error != 0) {
    throw std::system_error{error, std::generic_category(), "ringtap: no thread-specific key is left"};
  }
}

void mark_consumer_thread() noexcept { self.is_consumer = true; }

void abandon_ring() noexcept {
  producer.ring = nullptr;
  self.pool = nullptr;
  self.is_consumer = false;
}

std::uint64_t stray_drops() noexcept { return strays.load(std::memory_order_relaxed); }

}  // namespace core

void detail::count_stray_drop() noexcept { core::strays.fetch_add(1, std::memory_order_relaxed); }

detail::Ring* detail::make_room(std::uint32_t records) noexcept {
  using core::self;
  const core::ErrnoKept errno_kept;
  while (core::join_run()) {
    Ring* const ring = producer.ring;
    if (ring == nullptr) {
      count_stray_drop();
      break;
    }
    core::RingPool& pool = *self.pool;
    const std::uint64_t capacity = ring->mask + 1;
    const std::uint64_t end = ring->head.load(std::memory_order_relaxed) + records;
    // Acquire: pairs with the release in Drain::hand_over(). The consumer has read all before the tail.
    const std::uint64_t tail = ring->tail.load(std::memory_order_acquire);
    if (end - tail > capacity / 4 && !self.never_wakes) pool.doorbell().nudge();

    if (end - tail <= capacity) {
      if (pool.set_limit(*ring, core::next_limit(tail, end, capacity))) return ring;
    } else if (pool.settings().overflow == Overflow::drop || self.is_consumer ||
               !core::wait_for_room(pool, *ring, end - capacity)) {
      // This thread is the only writer, so no read-modify-write is needed.
      ring->dropped.store(ring->dropped.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
      break;
    }
  }
  return nullptr;
}

void detail::prepare_producer(const ThreadOptions& options) noexcept {
  if (producer.busy) return;
  set_busy(true);
  core::self.never_wakes = !options.wakes_consumer;
  // This gate is closed only between runs, and then the runtime may not exist yet.
  if (gate_of(unregistered_event) != Gate::closed) core::join_run();
  set_busy(false);
}

}  // namespace ringtap
