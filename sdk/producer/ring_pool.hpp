// The rings of one run: their memory, and who holds which.
//
//            acquire()           release()          trim(), once drained
//   (new) ────────────▶ in use ────────────▶ free ───────────────────────▶ cold
//                          ▲──── acquire() ───┴─────────────────────────────┘
//
// A free ring may still hold records: its next thread carries on from its head, without waiting for a
// drain. A cold ring has given its pages back, and drains skip it. Every ring stays mapped while the
// pool lives, and the pool lives until the run has ended and the last thread has let go of it, so an
// emit that races with the end of a Monitor writes to valid memory.
//
// Faulting in a ring's pages takes 400 µs a MiB, which is the consumer's to spend. A thread starts on a new
// or a cold ring at once, and takes only the faults that it gets to first.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include <ringtap/detail/ring.hpp>
#include <ringtap/overflow.hpp>

#include "core/doorbell.hpp"
#include "producer/reserves.hpp"
#include "producer/ring_set.hpp"
#include "producer/run_memory.hpp"

namespace ringtap::core {

using detail::Ring;

struct RingSettings {
  std::size_t records = 0;  // in each ring: a power of two, of at least 64
  std::size_t max_rings = 0;
  Overflow overflow = Overflow::drop;

  // Whoever makes rings smaller than the default wants that bound on memory.
  bool has_reserves() const noexcept { return overflow == Overflow::drop && records >= 16'384; }
};

// Counted intrusively, because a thread's reference must be a plain pointer in `__thread` storage.
class RingPool : public boost::intrusive_ref_counter<RingPool> {
 public:
  static constexpr std::size_t most_rings = 32'768;  // Boost.Lockfree's fixed-size nodes have 16-bit indices

  explicit RingPool(const RingSettings& settings,
                    std::shared_ptr<RunMemory> memory = std::make_shared<RunMemory>());
  ~RingPool();

  const RingSettings& settings() const noexcept { return settings_; }
  RunMemory& memory() const noexcept { return *memory_; }
  Doorbell& doorbell() noexcept { return doorbell_; }
  Reserves& reserves() noexcept { return reserves_; }
  Ring& ring(RingIndex index) const noexcept { return *rings_[index].load(); }

  // For producers. acquire() gives nothing when max_rings are in use, or there is no memory.
  std::optional<RingIndex> acquire() noexcept;
  void release(RingIndex index) noexcept;

  // For the ring's producer or the consumer: from now on, a write to it takes no page fault.
  void fault_in(RingIndex index) noexcept;

  void close() noexcept { closed_.store(true); }
  bool is_closed() const noexcept { return closed_.load(); }

  // For the consumer: calls visit(index, ring) for each ring that is not cold.
  template <class Visit>
  void for_each_warm(Visit&& visit) const {
    warm_.for_each(reserved_.load(), [&](RingIndex index) { visit(index, ring(index)); });
  }

  // For the consumer, in each round: faults in one ring that needs it. Returns whether more do.
  bool fault_in_next() noexcept;

  // For the consumer: makes the free rings that it has drained cold, and empties the reserves
  // not in use.
  void trim() noexcept;

  // From any thread. `delivered` is the consumer's to fill.
  Counts counts() const noexcept;
  bool ran_out_of_rings() const noexcept { return ran_out_.load(std::memory_order_relaxed); }

 private:
  struct Queues;

  std::size_t mapped_bytes() const noexcept {
    return sizeof(Ring) + settings_.records * sizeof(detail::Record);
  }
  std::optional<RingIndex> take_free(std::uint64_t most_backlog) noexcept;
  std::optional<RingIndex> take_cold() noexcept;
  std::optional<RingIndex> create() noexcept;
  void make_warm(RingIndex index) noexcept;
  template <class Visit>
  void for_each_ring(Visit&& visit) const;

  // All of this is off the hot path, so unless an operation says otherwise it is sequentially consistent.
  const RingSettings settings_;
  const std::shared_ptr<RunMemory> memory_;
  const bool consumer_takes_faults_;
  // [0, reserved_). A null one is being filled in, or found no memory.
  std::vector<std::atomic<Ring*>> rings_;
  RingSet warm_;
  RingSet unfaulted_;  // of those
  std::atomic<std::size_t> reserved_{0};
  std::atomic<std::size_t> spare_{0};  // rings that are free or cold, also while outside their queue
  std::unique_ptr<Queues> queues_;
  Reserves reserves_;
  std::atomic<bool> ran_out_{false};
  std::atomic<bool> closed_{false};
  alignas(detail::false_sharing_bytes) Doorbell doorbell_;
};

}  // namespace ringtap::core
