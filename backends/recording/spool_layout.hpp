// The layout of a spool: the file in shared memory that holds all that a process has not yet written to
// its recording. The process maps it, and whoever finds it after the process has died reads it.
//
//   +-------------+---------------+----------+------------------+--------------+--------+--------+-- ... --+
//   | SpoolHeader | Extent[slots] | numbered | outbox, a Ring's | names, which | a Ring | a Ring |         |
//   |             |               | threads  | worth of records | are entries  |        |        |         |
//   +-------------+---------------+----------+------------------+--------------+--------+--------+-- ... --+
//                                                                extents, in the order of their making
//
// An event goes from its thread's ring to the outbox, and from there to the disk. Each of the two moves
// takes effect by one store, that of a Committed value. So wherever the process stops, each event is in
// exactly one place:
//
//   on disk, up to Written::place
//   in the outbox, from Written::position to Drained::position
//   in a ring, up to its head: from `next_tail` if `next_tail_commit` has been made, and else from `tail`
//
// A dead process's stores all take effect, so of their order only the compiler's part matters here.
// Zeroed memory is a spool that is still being made.
#pragma once

#include <array>
#include <atomic>

#include <ringtap/detail/ring.hpp>

#include "recording/stream_writer.hpp"

namespace ringtap::recording {

inline constexpr std::uint64_t spool_magic = 0x6c6f6f7073207472;  // "rt spool"
inline constexpr std::uint32_t spool_version = 3;

// Before version 3, a ring had no open scopes.
constexpr std::size_t ring_header_bytes(std::uint32_t version) noexcept {
  return version < 3 ? offsetof(detail::Ring, scopes) : sizeof(detail::Ring);
}

// The bytes of the file that are locked: by its process for as long as that lives, and by who recovers it.
inline constexpr off_t life_lock = 0;
inline constexpr off_t recovery_lock = 1;

// A value of several words that changes by one store. For one thread. Recovery cuts a recording back to
// what these say, so they have a checksum.
template <class T>
struct Committed {
  struct Copy {
    T value;
    std::uint64_t check;
  };

  std::atomic<std::uint64_t> commits;
  std::array<Copy, 2> copies;

  const T& get() const noexcept { return copies[commits.load(std::memory_order_relaxed) % 2].value; }
  std::uint64_t next_commit() const noexcept { return commits.load(std::memory_order_relaxed) + 1; }
  bool is_sound() const noexcept { return copies[commits % 2].check == hash_of(bytes_of(get())) + commits; }

  void commit(const T& value) noexcept {
    copies[next_commit() % 2] = {value, hash_of(bytes_of(value)) + next_commit()};
    std::atomic_signal_fence(std::memory_order_seq_cst);
    commits.store(next_commit(), std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
};

// The consumer's.
struct Drained {
  std::uint64_t position;  // in the outbox
  std::uint64_t events;    // the application's, before that
  Shortfall shortfall;
  std::uint64_t dropped_outside_rings;
  // What gives the rings' ticks a meaning.
  std::uint64_t ticks;
  std::int64_t time;
  double nanoseconds_per_tick;
};

// The writer's.
struct Written {
  std::uint64_t position;  // in the outbox
  Place place;
};

struct Extent {
  enum class Kind : std::uint64_t { unused, ring, names };

  std::atomic<Kind> kind;  // set last
  std::uint64_t offset;
  std::atomic<std::uint64_t> bytes;  // of names: so far
};

struct SpoolHeader {
  std::atomic<std::uint64_t> magic;  // set last
  std::uint32_t version;
  std::uint32_t experiment;  // what 0 stands for in a ring
  std::uint64_t slots;
  std::uint64_t outbox_offset;
  std::uint64_t outbox_records;              // a power of two
  std::uint64_t ring_records;                // likewise
  std::atomic<std::uint64_t> is_incomplete;  // a ring or a name did not fit, and is in private memory
  std::uint64_t threads_offset;  // of a StoredThread for each numbered origin; 0 in version 1, which has none

  alignas(detail::false_sharing_bytes) Committed<Drained> drained;
  alignas(detail::false_sharing_bytes) Committed<Written> written;
};

static_assert(sizeof(Drained) == 64 && sizeof(Written) == 32 && sizeof(Extent) == 24);
static_assert(sizeof(SpoolHeader) == 512 && offsetof(SpoolHeader, drained) == 128 &&
              offsetof(SpoolHeader, written) == 384);

}  // namespace ringtap::recording
