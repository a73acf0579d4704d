// Where an event came from. Once drained, a record has no use for `tick_slots`, and that byte is its origin:
//
//   0          a thread that is not known
//   1          ringtap itself (in a recording)
//   2 to 254   the thread with this number in the catalogue's ThreadTable
//   255        the thread that the event's last continuation names: its trailer
//
// A number is never given out twice, and a trailer is copied with its event. So an event keeps its thread
// through any queue, for any time, and a million threads take no more memory than a few hundred.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include <ringtap/detail/ring.hpp>
#include <ringtap/event.hpp>

namespace ringtap::core {

using Origin = std::uint8_t;

inline constexpr Origin unknown_origin = 0;
inline constexpr Origin own_origin = 1;
inline constexpr Origin first_numbered_origin = 2;
inline constexpr Origin origin_in_trailer = 255;

inline Origin origin_of(const detail::Record& record) noexcept { return record.tick_slots; }
inline void set_origin(detail::Record& record, Origin origin) noexcept { record.tick_slots = origin; }

constexpr bool is_numbered(std::uint32_t origin) noexcept {
  return origin >= first_numbered_origin && origin < origin_in_trailer;
}

// A thread, as a table or a trailer has it. Zeroed, it is one that is not known.
struct StoredThread {
  std::uint32_t id = 0;
  std::array<char, 60> name{};  // padded with zeros, if it is shorter

  static StoredThread of(ThreadInfo thread) noexcept;
  static StoredThread of(const detail::RingWriter& writer) noexcept;
  static StoredThread in_trailer(const detail::Record& trailer) noexcept;

  ThreadInfo info() const noexcept;
  bool operator==(const StoredThread&) const = default;
};

static_assert(sizeof(StoredThread) == sizeof(detail::Record));

// It neither locks nor allocates. Looking up a number needs only that it came from add().
class ThreadTable {
 public:
  static constexpr std::size_t capacity = origin_in_trailer - first_numbered_origin;

  // The origin of this thread's events: its number, if it has one or fewer than `room` are given out.
  Origin add(const StoredThread& thread, std::size_t room = capacity) noexcept;

  const StoredThread& operator[](Origin number) const noexcept {
    return threads_[number - first_numbered_origin];
  }

  // From any thread, in the order of their numbers.
  std::span<const StoredThread> all() const noexcept {
    // Acquire: pairs with the release in add(), and makes the entries visible.
    return {threads_.data(), size_.load(std::memory_order_acquire)};
  }

 private:
  std::array<StoredThread, capacity> threads_{};
  std::atomic<std::size_t> size_{0};
  std::atomic<bool> is_adding_{false};
};

// Gives an event that has no trailer its origin. For origin_in_trailer, the record after the event becomes
// one, so the caller must have room for it.
inline void set_thread(detail::Record& first, Origin origin, const StoredThread& thread) noexcept {
  set_origin(first, origin);
  if (origin == origin_in_trailer)
    __builtin_memcpy(static_cast<void*>(&first + ++first.continuations), &thread, sizeof thread);
}

// Its name points into the table, or into the trailer.
ThreadInfo thread_of(const detail::Record& first, const ThreadTable& table) noexcept;

}  // namespace ringtap::core
