// A set of a pool's rings, which any thread may change without a lock. It is sequentially consistent.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <vector>

namespace ringtap::core {

using RingIndex = std::uint32_t;

class RingSet {
 public:
  explicit RingSet(std::size_t rings) : words_((rings + 63) / 64) {}

  void add(RingIndex index) noexcept { words_[index / 64] |= bit_of(index); }
  void remove(RingIndex index) noexcept { words_[index / 64] &= ~bit_of(index); }
  bool contains(RingIndex index) const noexcept { return (words_[index / 64].load() & bit_of(index)) != 0; }

  // Calls visit(index) for each member. It need not look from `end` on.
  template <class Visit>
  void for_each(std::size_t end, Visit&& visit) const {
    for (std::size_t word = 0; word * 64 < end; ++word) {
      for (std::uint64_t bits = words_[word].load(); bits != 0; bits &= bits - 1)
        visit(static_cast<RingIndex>(word * 64 + static_cast<std::size_t>(std::countr_zero(bits))));
    }
  }

 private:
  static std::uint64_t bit_of(RingIndex index) noexcept { return std::uint64_t{1} << index % 64; }

  std::vector<std::atomic<std::uint64_t>> words_;
};

}  // namespace ringtap::core
