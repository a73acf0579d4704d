// An append-only array whose elements never move, so that readers need no lock.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <utility>

namespace ringtap::core {

// Writers take turns. A reader may use any index that reached it after the element was pushed.
template <class T, std::size_t capacity, std::size_t chunk_size = 256>
class StableVector {
 public:
  // For the writer alone.
  std::size_t size() const noexcept { return size_; }

  // Requires size() < capacity.
  T& push_back(T element) {
    auto& chunk = chunks_[size_ / chunk_size];
    if (!chunk) chunk = std::make_unique<Chunk>();
    return (*chunk)[size_++ % chunk_size] = std::move(element);
  }

  const T& operator[](std::size_t index) const noexcept {
    return (*chunks_[index / chunk_size])[index % chunk_size];
  }

 private:
  using Chunk = std::array<T, chunk_size>;
  std::array<std::unique_ptr<Chunk>, (capacity + chunk_size - 1) / chunk_size> chunks_;
  std::size_t size_ = 0;
};

}  // namespace ringtap::core
