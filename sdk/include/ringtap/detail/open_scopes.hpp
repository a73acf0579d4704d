// The layout of the scopes that a thread is in. A scope's record is written at its end, so without these a
// hang would show nothing. They lie in the thread's Ring, where the consumer and recovery read them.
//
//   63                          22 21          0
//   +-----------------------------+------------+
//   | ticks at entry, over 16,384 | its series |   one slot; 0 is a free one
//   +-----------------------------+------------+
//
// A slot is one word, so entry and exit are one store each, and no reader sees half of one. They are no
// stack, as coroutines and asyncio's tasks leave scopes in any order. Only the ring's thread fills a slot.
#pragma once

#include <atomic>

#include <ringtap/detail/record.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

struct OpenScopes {
  static constexpr unsigned capacity = 16;  // deeper ones are timed, and not shown
  static constexpr unsigned series_bits = 22;
  static constexpr unsigned coarse_bits = 14;  // a start wraps after 166 days at 5 GHz
  static constexpr std::uint64_t series_mask = (std::uint64_t{1} << series_bits) - 1;

  static constexpr std::uint64_t slot_of(NameId series, std::uint64_t ticks) noexcept {
    return ticks >> coarse_bits << series_bits | series;
  }

  // How long ago that slot was filled. Negative if it was after `now`.
  static constexpr std::int64_t ticks_since(std::uint64_t slot, std::uint64_t now) noexcept {
    return static_cast<std::int64_t>(slot_of(0, now) - (slot & ~series_mask)) /
           (std::int64_t{1} << (series_bits - coarse_bits));
  }

  std::atomic<std::uint64_t> slots[capacity];
  // A thread that hangs in its first scope has written no record that says who it is.
  std::atomic<std::uint64_t> thread_id;
  std::atomic<std::uint64_t> thread_name[2];
};

static_assert(sizeof(OpenScopes) == 152);

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
