// Transposing a matrix of bytes. Like bytes of like rows then lie together, and compress far better.
#pragma once

#include <cstddef>

namespace ringtap::simd {

// to[column * rows + row] = from[row * columns + column]. The two do not overlap.
void transpose(const char* from, std::size_t rows, std::size_t columns, char* to) noexcept;

}  // namespace ringtap::simd
