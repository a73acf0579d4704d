// Asking for memory early. Of thousands of series none is in the cache, and misses that overlap cost as one.
#pragma once

#include <cstddef>

namespace ringtap::analysis {

inline void prefetch(const void* start, std::size_t bytes) noexcept {
  constexpr std::size_t line_bytes = 64;
  for (std::size_t at = 0; at < bytes; at += line_bytes)
    __builtin_prefetch(static_cast<const char*>(start) + at);
  __asm__ volatile("");  // or GCC takes a function that only prefetches for pure, and drops its calls
}

}  // namespace ringtap::analysis
