#include "producer/ring_pool.hpp"

#include <sched.h>

#include <algorithm>

#include <limits>
#include <new>

#include <boost/lockfree/queue.hpp>

namespace ringtap::core {
namespace {

// Records: 4 MiB. A larger ring would hold up the drain for milliseconds.
constexpr std::size_t largest_ring_left_to_consumer = 65'536;

std::uint64_t backlog(const Ring& ring) noexcept {
  return ring.spill.load() != 0 ? ring.capacity() : ring.head.load() - ring.tail.load();
}

}  // namespace

// First in, first out: the ring that has had longest to be drained is taken first.
struct RingPool::Queues {
  using Queue = boost::lockfree::queue<RingIndex, boost::lockfree::fixed_sized<true>>;

  // A node for each ring, so no push can fail.
  explicit Queues(std::size_t rings) : free{rings}, cold{rings} {}

  Queue free;
  Queue cold;
};

RingPool::RingPool(const RingSettings& settings, std::shared_ptr<RunMemory> memory)
    : settings_{settings},
      memory_{std::move(memory)},
      consumer_takes_faults_{settings.records <= largest_ring_left_to_consumer && RunMemory::can_fault_in()},
      rings_(settings.max_rings),
      warm_{settings.max_rings},
      unfaulted_{settings.max_rings},
      queues_{std::make_unique<Queues>(settings.max_rings)},
      reserves_{settings.has_reserves()} {}

template <class Visit>
void RingPool::for_each_ring(Visit&& visit) const {
  for (std::size_t index = 0, end = reserved_.load(); index != end; ++index) {
    if (Ring* ring = rings_[index].load()) visit(*ring);
  }
}

RingPool::~RingPool() {
  for_each_ring([&](Ring& ring) { RunMemory::unmap(&ring, mapped_bytes()); });
}

std::optional<RingIndex> RingPool::acquire() noexcept {
  // A thread that inherits a backlog has that much less room for its own first burst.
  if (const auto index = take_free(settings_.records / 8)) return index;
  if (const auto index = take_cold()) return index;
  if (const auto index = create()) return index;
  // A spare ring that is in neither queue is in another thread's hands for a moment. The bound keeps
  // that thread from holding this one up if it has been preempted.
  constexpr int most_attempts = 1000;
  for (int attempt = 0; attempt != most_attempts && spare_.load() != 0; ++attempt) {
    if (const auto index = take_free(std::numeric_limits<std::uint64_t>::max())) return index;
    if (const auto index = take_cold()) return index;
    sched_yield();
  }
  ran_out_.store(true, std::memory_order_relaxed);
  return std::nullopt;
}

// The queue's own synchronisation hands the ring's producer fields from one thread to the next.
void RingPool::release(RingIndex index) noexcept {
  ++spare_;
  queues_->free.bounded_push(index);
}

std::optional<RingIndex> RingPool::take_free(std::uint64_t most_backlog) noexcept {
  RingIndex index = 0;
  if (!queues_->free.pop(index)) return std::nullopt;
  if (backlog(ring(index)) > most_backlog) {
    queues_->free.bounded_push(index);
    return std::nullopt;
  }
  --spare_;
  return index;
}

std::optional<RingIndex> RingPool::take_cold() noexcept {
  RingIndex index = 0;
  if (!queues_->cold.pop(index)) return std::nullopt;
  if (!memory_->refill_ring(&ring(index), mapped_bytes())) {
    queues_->cold.bounded_push(index);
    return std::nullopt;
  }
  --spare_;
  make_warm(index);
  return index;
}

std::optional<RingIndex> RingPool::create() noexcept {
  std::size_t index = reserved_.load();
  do {
    if (index == settings_.max_rings) return std::nullopt;
  } while (!reserved_.compare_exchange_weak(index, index + 1));
  void* memory = memory_->map_ring(mapped_bytes());
  if (memory == nullptr) {
    std::size_t if_last = index + 1;
    reserved_.compare_exchange_strong(if_last, index);
    return std::nullopt;
  }
  Ring* ring = new (memory) Ring{};
  ring->byte_mask = settings_.records * sizeof(detail::Record) - 1;
  rings_[index].store(ring);
  make_warm(static_cast<RingIndex>(index));
  return static_cast<RingIndex>(index);
}

void RingPool::make_warm(RingIndex index) noexcept {
  if (consumer_takes_faults_) {
    unfaulted_.add(index);
  } else {
    RunMemory::touch_ring(&ring(index), mapped_bytes());
  }
  warm_.add(index);
}

// Two threads may do this at once, to no harm.
void RingPool::fault_in(RingIndex index) noexcept {
  if (!unfaulted_.contains(index)) return;
  RunMemory::fault_in(&ring(index), mapped_bytes());
  unfaulted_.remove(index);
}

bool RingPool::fault_in_next() noexcept {
  std::size_t waiting = 0;
  unfaulted_.for_each(reserved_.load(), [&](RingIndex index) {
    if (++waiting == 1) fault_in(index);
  });
  return waiting > 1;
}

void RingPool::trim() noexcept {
  reserves_.trim();
  RingIndex index = 0;
  for (std::size_t left = spare_.load(); left != 0 && queues_->free.pop(index); --left) {
    if (backlog(ring(index)) != 0) {
      queues_->free.bounded_push(index);
      continue;
    }
    warm_.remove(index);
    unfaulted_.remove(index);
    RunMemory::empty_ring(&ring(index), mapped_bytes());
    queues_->cold.bounded_push(index);
  }
}

Counts RingPool::counts() const noexcept {
  Counts counts;
  for_each_ring([&](const Ring& ring) {
    // Acquire: pairs with the release in publish(). The head then counts no record that
    // `continuations` does not, so in mid-emit the difference errs downward, and never counts too many.
    const std::uint64_t head = ring.head.load(std::memory_order_acquire);
    const std::uint64_t dropped = ring.dropped.load(std::memory_order_relaxed);
    const std::uint64_t written = head + ring.spilled.load(std::memory_order_relaxed);
    const std::uint64_t no_events =
        ring.continuations.load(std::memory_order_relaxed) + ring.refilled.load(std::memory_order_relaxed);
    counts.emitted += written - std::min(written, no_events) + dropped;
    counts.dropped += dropped;
  });
  return counts;
}

}  // namespace ringtap::core
