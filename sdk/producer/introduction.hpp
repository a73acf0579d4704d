// How a thread tells the consumer who it is: once when it takes a ring, and again if its name changes.
// detail/ring.hpp has the two ways in which a ring carries that.
#pragma once

#include <array>
#include <cstring>
#include <span>

#include <ringtap/detail/ring.hpp>

namespace ringtap::core {

// The writer that a record of `new_writer_event` names.
inline detail::RingWriter writer_in(const detail::Record& wrapper) noexcept {
  detail::RingWriter writer{};
  std::memcpy(&writer, wrapper.slots, sizeof writer);
  return writer;
}

// A producer thread's own, for the ring that it holds. It has no constructor, as it is `__thread`.
class Introduction {
 public:
  using Wrapped = std::array<detail::Record, 1 + detail::max_continuations>;

  // The thread has just taken `ring`. Its next emit takes the cold path.
  void begin(detail::Ring& ring) noexcept;

  // Reads the thread's name again.
  void read_name(detail::Ring& ring) noexcept;

  // On the cold path: does the same, if that is due. It is after 1, 2, 4... records, as a thread is mostly
  // named soon after its start, and later at most once in 4,096.
  void look_for_new_name(detail::Ring& ring) noexcept;

  // The highest limit that brings the thread back for its next early look, or else no limit.
  std::uint64_t next_look() const noexcept;

  // What to write in place of `event`, which may be in `room`. Call done() once it is written.
  std::span<const detail::Record> introduce(detail::Ring& ring, std::span<const detail::Record> event,
                                            Wrapped& room) noexcept;
  void done() noexcept { is_due_ = false; }

 private:
  detail::RingWriter writer_;
  bool is_due_;
  std::uint64_t next_look_;  // a position in the ring
  std::uint64_t interval_;   // records
};

}  // namespace ringtap::core
