#include "producer/reserves.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace ringtap::core {
namespace {

constexpr std::size_t reserve_bytes = Reserves::capacity * sizeof(detail::Record);
constexpr std::uint64_t is_writing = 1;
constexpr unsigned head_shift = 8;

std::uint64_t head_in(std::uint64_t word) noexcept { return word >> head_shift; }
std::size_t reserve_in(std::uint64_t word) noexcept { return (word % (1U << head_shift) >> 1U) - 1; }

}  // namespace

Reserves::Reserves(bool are_wanted) noexcept {
  if (!are_wanted) return;
  void* memory =
      mmap(nullptr, count * reserve_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return;
  records_ = static_cast<detail::Record*>(memory);
  munlock(memory, count * reserve_bytes);  // after a host's mlockall(), all of it would become resident
  madvise(memory, count * reserve_bytes, MADV_DONTFORK);
  if (mprotect(memory, count * reserve_bytes, PROT_READ | PROT_WRITE) == 0) free_ = (1U << count) - 1;
}

Reserves::~Reserves() {
  if (records_ != nullptr) munmap(records_, count * reserve_bytes);
}

detail::Record& Reserves::at(std::uint64_t word, std::uint64_t position) const noexcept {
  return records_[reserve_in(word) * capacity + position % capacity];
}

bool Reserves::begin_spill(detail::Ring& ring, std::span<const detail::Record> event) noexcept {
  for (std::size_t reserve = 0; reserve != count && free_.load() != 0; ++reserve) {
    if (!claim(1U << reserve)) continue;
    append(ring, ring.head.load(std::memory_order_relaxed) << head_shift | (reserve + 1) << 1U, event);
    return true;
  }
  return false;
}

Reserves::Spill Reserves::continue_spill(detail::Ring& ring, std::span<const detail::Record> event) noexcept {
  // Acquire, twice: pairs with the release in refill(), and makes its writes to the ring visible.
  std::uint64_t word = ring.spill.load(std::memory_order_acquire);
  if (word == 0 || !ring.spill.compare_exchange_strong(word, word | is_writing, std::memory_order_acquire))
    return Spill::ended;
  // Acquire: pairs with the release in move_records(). All before the head has been read from the reserve.
  if (head_in(word) + event.size() - ring.head.load(std::memory_order_acquire) > capacity) {
    ring.spill.store(word, std::memory_order_release);
    return Spill::full;
  }
  append(ring, word, event);
  return Spill::written;
}

void Reserves::append(detail::Ring& ring, std::uint64_t word,
                      std::span<const detail::Record> event) noexcept {
  for (std::uint64_t head = head_in(word); const detail::Record& record : event) at(word, head++) = record;
  ring.spilled.store(ring.spilled.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  // Release: pairs with the acquires in refill(), and publishes the records.
  ring.spill.store(word + (event.size() << head_shift), std::memory_order_release);
}

std::uint64_t Reserves::refill(detail::Ring& ring) noexcept {
  // A producer that keeps writing wins each race to the word. It only pays the cold path for longer.
  constexpr int most_attempts = 16;
  // Acquire, here and below: pairs with the release in append().
  std::uint64_t word = ring.spill.load(std::memory_order_acquire);
  for (int attempt = 1; word != 0; ++attempt) {
    move_records(ring, word);
    if (ring.head.load(std::memory_order_relaxed) != head_in(word) || attempt == most_attempts)
      return head_in(word);
    const unsigned bit = 1U << reserve_in(word);
    word &= ~is_writing;
    // Release: pairs with the acquires in continue_spill(), and hands the ring back.
    if (ring.spill.compare_exchange_strong(word, 0, std::memory_order_acq_rel)) {
      touched_ |= bit;
      free_ |= bit;
      break;
    }
  }
  return ring.head.load(std::memory_order_acquire);
}

// Whole events only.
void Reserves::move_records(detail::Ring& ring, std::uint64_t word) const noexcept {
  const std::uint64_t start = ring.head.load(std::memory_order_relaxed);
  const std::uint64_t end =
      std::min(head_in(word), ring.tail.load(std::memory_order_relaxed) + ring.capacity());
  std::uint64_t head = start;
  std::uint64_t events = 0;
  for (; head != end && head + at(word, head).continuations < end; ++events) {
    for (const std::uint64_t last = head + at(word, head).continuations; head <= last; ++head)
      ring.at(head) = at(word, head);
  }
  if (events == 0) return;
  ring.continuations.fetch_add(head - start - events, std::memory_order_relaxed);
  ring.refilled.fetch_add(events, std::memory_order_relaxed);
  // Release: pairs with the acquires in continue_spill() and RingPool::counts().
  ring.head.store(head, std::memory_order_release);
}

void Reserves::trim() noexcept {
  for (std::size_t reserve = 0; reserve != count; ++reserve) {
    const unsigned bit = 1U << reserve;
    if ((touched_ & bit) == 0 || !claim(bit)) continue;
    madvise(records_ + reserve * capacity, reserve_bytes, MADV_DONTNEED);
    touched_ &= ~bit;
    free_ |= bit;
  }
}

}  // namespace ringtap::core
