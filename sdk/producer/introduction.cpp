#include "producer/introduction.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include <ringtap/detail/producer.hpp>

namespace ringtap::core {
namespace {

// Records. A thread with a default ring takes the cold path this often anyway.
constexpr std::uint64_t longest_look_interval = 4096;

detail::RingWriter with_present_name(std::uint32_t id) noexcept {
  detail::RingWriter writer{id, {}};
  prctl(PR_GET_NAME, writer.name);
  return writer;
}

void name_scopes(const detail::RingWriter& writer, detail::OpenScopes& scopes) noexcept {
  std::array<std::uint64_t, 2> name{};
  std::memcpy(name.data(), writer.name, sizeof name);
  scopes.thread_id.store(writer.id, std::memory_order_relaxed);
  scopes.thread_name[0].store(name[0], std::memory_order_relaxed);
  scopes.thread_name[1].store(name[1], std::memory_order_relaxed);
}

}  // namespace

void Introduction::begin(detail::Ring& ring) noexcept {
  writer_ = with_present_name(static_cast<std::uint32_t>(syscall(SYS_gettid)));
  name_scopes(writer_, ring.scopes);
  is_due_ = true;
  next_look_ = 0;
  interval_ = 0;
  detail::producer.limit = 0;
}

void Introduction::look_for_new_name(detail::Ring& ring) noexcept {
  const std::uint64_t head = ring.head.load(std::memory_order_relaxed);
  if (head < next_look_) return;
  interval_ = std::clamp<std::uint64_t>(2 * interval_, 1, longest_look_interval);
  next_look_ = head + interval_;
  read_name(ring);
}

void Introduction::read_name(detail::Ring& ring) noexcept {
  const detail::RingWriter present = with_present_name(writer_.id);
  if (std::ranges::equal(present.name, writer_.name)) return;
  writer_ = present;
  name_scopes(writer_, ring.scopes);
  is_due_ = true;
  detail::producer.limit = 0;
}

std::uint64_t Introduction::next_look() const noexcept {
  return interval_ != 0 && interval_ != longest_look_interval ? next_look_
                                                              : std::numeric_limits<std::uint64_t>::max();
}

std::span<const detail::Record> Introduction::introduce(detail::Ring& ring,
                                                        std::span<const detail::Record> event,
                                                        Wrapped& room) noexcept {
  if (!is_due_) return event;
  // Acquire, twice: pairs with the releases in Reserves::refill() and Drain::hand_over(). With nothing left
  // to drain, the consumer has finished reading `writer`.
  if (ring.spill.load(std::memory_order_acquire) == 0) {
    const std::uint64_t head = ring.head.load(std::memory_order_relaxed);
    if (ring.tail.load(std::memory_order_acquire) == head) {
      ring.writer = writer_;
      ring.writer_since = head;
      done();
      return event;
    }
  }
  room[0] = {
      event.front().time, detail::new_writer_event, 0, 0, static_cast<std::uint8_t>(event.size()), 0, {}};
  std::memcpy(room[0].slots, &writer_, sizeof writer_);
  std::ranges::copy(event, room.begin() + 1);
  return {room.data(), event.size() + 1};
}

}  // namespace ringtap::core
