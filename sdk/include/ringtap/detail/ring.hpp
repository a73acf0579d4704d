// The layout of a ring: one producer thread at a time writes records, and the consumer reads them.
//
//   0                              128           256          512
//   +------------------------------+-------------+------------+----------+-- ... --+
//   | head byte_mask dropped       | tail        | OpenScopes | record 0 |         |  `capacity` records
//   | continuations spill spilled  | next_tail   |            |          |         |
//   | refilled writer   (producer) |  (consumer) | (producer) |          |         |
//   +------------------------------+-------------+------------+----------+-- ... --+
//
// Positions count records for ever, and `position % capacity` is the place. Records in [tail, head) belong
// to the consumer, all others to the producer:
//
//   tail <= head <= tail + capacity
//
// The producer keeps its own view of how far it may write, in its cursor: see producer.hpp.
//
// Records do not name their thread. A thread that takes a ring, or has a new name, says so once. If the ring
// is drained, it sets `writer` and `writer_since`. Otherwise it wraps its first event: it writes a record of
// `new_writer_event`, with a RingWriter as its payload and that event as its continuations.
//
// A ring holds no pointer, so it can live in memory that other processes map. Zeroed, it is empty.
#pragma once

#include <atomic>

#include <ringtap/detail/open_scopes.hpp>
#include <ringtap/detail/record.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

// Two cache lines, because Intel's spatial prefetcher fetches them in pairs.
inline constexpr std::size_t false_sharing_bytes = 128;

struct RingWriter {
  std::uint32_t id;  // the kernel's
  char name[16];     // likewise; padded with zeros
};

struct Ring {
  alignas(false_sharing_bytes) std::atomic<std::uint64_t> head;
  std::uint64_t unused;                      // keeps the offsets that stored spools have
  std::uint64_t byte_mask;                   // capacity * 64 - 1; fixed before the ring is shared
  std::atomic<std::uint64_t> dropped;        // events that found no room
  std::atomic<std::uint64_t> continuations;  // head - continuations = events written

  // Not 0 while the producer writes to a reserve, and the consumer to this ring: see producer/reserves.hpp.
  std::atomic<std::uint64_t> spill;
  std::atomic<std::uint64_t> spilled;   // events that went to a reserve
  std::atomic<std::uint64_t> refilled;  // those of them that have since been moved here

  // Written only while the ring is drained, and read only while it is not.
  std::uint64_t writer_since;  // a position
  RingWriter writer;

  alignas(false_sharing_bytes) std::atomic<std::uint64_t> tail;
  // For recovery after a crash: the tail counts as `next_tail` once the recording has made this commit.
  std::atomic<std::uint64_t> next_tail;
  std::atomic<std::uint64_t> next_tail_commit;
  RingWriter tail_writer;  // of the last record before each of the two tails
  RingWriter next_tail_writer;

  alignas(false_sharing_bytes) OpenScopes scopes;

  std::uint64_t capacity() const noexcept { return byte_mask / sizeof(Record) + 1; }

  RINGTAP_INLINE Record& at(std::uint64_t position) noexcept {
    return *reinterpret_cast<Record*>(reinterpret_cast<char*>(this + 1) +
                                      (position * sizeof(Record) & byte_mask));
  }
};

static_assert(sizeof(Ring) == 512 && offsetof(Ring, writer) == 72 && offsetof(Ring, tail) == 128 &&
              offsetof(Ring, tail_writer) == 152 && offsetof(Ring, scopes) == 256);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
