#include "producer/run_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace ringtap::core {
namespace {

constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which glibc names only from 2.35 on

void* map(void* place, std::size_t bytes, int flags, int file, std::size_t offset) noexcept {
  void* memory = mmap(place, bytes, PROT_READ | PROT_WRITE, flags, file, static_cast<off_t>(offset));
  if (memory == MAP_FAILED) return nullptr;
  // A fork would otherwise make private pages copy-on-write, so that the parent's emits fault on them,
  // and let the child write into shared ones.
  madvise(memory, bytes, MADV_DONTFORK);
  return memory;
}

}  // namespace

std::size_t page_bytes() noexcept { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

void* RunMemory::map_private(std::size_t bytes, void* place) noexcept {
  return map(place, bytes, MAP_PRIVATE | MAP_ANONYMOUS | (place != nullptr ? MAP_FIXED : 0), -1, 0);
}

void* RunMemory::map_shared(std::size_t bytes, int file, std::size_t offset) noexcept {
  return map(nullptr, bytes, MAP_SHARED, file, offset);
}

void RunMemory::unmap(void* memory, std::size_t bytes) noexcept { munmap(memory, bytes); }

std::span<char> RunMemory::past_first_page(void* ring, std::size_t bytes) noexcept {
  return std::span{static_cast<char*>(ring), bytes}.subspan(std::min(bytes, page_bytes()));
}

// The first advice frees a shared mapping's pages, and is refused for a private one.
void RunMemory::empty_ring(void* ring, std::size_t bytes) noexcept {
  const std::span pages = past_first_page(ring, bytes);
  if (!pages.empty() && madvise(pages.data(), pages.size(), MADV_REMOVE) != 0)
    madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

void RunMemory::touch_ring(void* ring, std::size_t bytes) noexcept {
  std::ranges::fill(past_first_page(ring, bytes), 0);
}

// In pieces, because any mmap() of the host waits for the end of the call.
void RunMemory::fault_in(void* memory, std::size_t bytes) noexcept {
  const std::size_t piece = std::max<std::size_t>(32 << 10, page_bytes());
  for (std::size_t start = 0; start < bytes; start += piece)
    madvise(static_cast<char*>(memory) + start, std::min(piece, bytes - start), populate_write);
}

bool RunMemory::can_fault_in() noexcept {
  void* page = map_private(page_bytes());
  if (page == nullptr) return false;
  const bool can = madvise(page, page_bytes(), populate_write) == 0;
  unmap(page, page_bytes());
  return can;
}

}  // namespace ringtap::core
