// Room for a burst that is larger than a ring, and comes faster than the consumer can wake or work.
//
// A producer whose ring is full takes a reserve, a much larger ring, and *spills*: it writes on there, at the
// same positions. Meanwhile the writing side of its own ring is the consumer's, which refills it from the
// reserve as it makes room. So the drain, the recording and recovery see one ring, in order. When the
// consumer has caught up, it ends the spill.
//
//   Ring::spill:   | head in the reserve (56 bits) | reserve + 1 (7 bits) | a write is under way (1 bit) |
//
//   ring.tail <= ring.head <= head in the reserve <= ring.head + the reserve's capacity
//
// Each side changes that word by compare-and-swap alone, so a spill cannot end in the middle of a write, and
// neither side waits. Reserves are address space until they are written, and give their pages back after.
#pragma once

#include <atomic>
#include <span>

#include <ringtap/detail/ring.hpp>

namespace ringtap::core {

class Reserves {
 public:
  static constexpr std::size_t count = 8;                         // rings that can spill at once
  static constexpr std::size_t capacity = std::size_t{1} << 18U;  // records: 16 MiB

  // With no address space to be had, there are none.
  explicit Reserves(bool are_wanted) noexcept;
  ~Reserves();

  Reserves(const Reserves&) = delete;
  Reserves& operator=(const Reserves&) = delete;

  // For the ring's producer, whose ring is full and not spilling. Returns false if no reserve is free.
  bool begin_spill(detail::Ring& ring, std::span<const detail::Record> event) noexcept;

  enum class Spill : std::uint8_t { written, full, ended };

  // For the ring's producer. After `ended` the ring is its own again, and the event is yet to be written.
  Spill continue_spill(detail::Ring& ring, std::span<const detail::Record> event) noexcept;

  // The rest is for the consumer.

  // Moves what fits into the ring, and ends the spill if that was all. Returns the position after the last
  // record that was published, in either place.
  std::uint64_t refill(detail::Ring& ring) noexcept;

  // Gives back the pages of those that are not in use.
  void trim() noexcept;

 private:
  detail::Record& at(std::uint64_t word, std::uint64_t position) const noexcept;
  void append(detail::Ring& ring, std::uint64_t word, std::span<const detail::Record> event) noexcept;
  void move_records(detail::Ring& ring, std::uint64_t word) const noexcept;
  bool claim(unsigned bit) noexcept { return (free_.fetch_and(~bit) & bit) != 0; }

  detail::Record* records_ = nullptr;
  std::atomic<unsigned> free_{0};  // a bit for each
  unsigned touched_ = 0;           // likewise; the consumer's own
};

}  // namespace ringtap::core
