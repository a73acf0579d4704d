// With the instruction set that every CPU of its family has: wider vectors interleave within 16 bytes too.
#include "simd/kernels.hpp"

#include <cstdint>

#include <xsimd/xsimd.hpp>

namespace ringtap::simd {
namespace {

#if defined(__x86_64__)
using Bytes = xsimd::batch<std::uint8_t, xsimd::sse2>;
#else
using Bytes = xsimd::batch<std::uint8_t, xsimd::neon64>;
#endif

constexpr std::size_t tile = Bytes::size;

// Write a byte's place as row:column, four bits each. Interleaving row i with row i + 8 rotates those
// eight bits left by one, so four rounds exchange the halves.
[[gnu::flatten]] void transpose_tile(const std::uint8_t* from, std::size_t from_stride, std::uint8_t* to,
                                     std::size_t to_stride) noexcept {
  Bytes rounds[5][tile];
#pragma GCC unroll 16
  for (std::size_t i = 0; i != tile; ++i) rounds[0][i] = Bytes::load_unaligned(from + i * from_stride);
#pragma GCC unroll 4
  for (std::size_t round = 0; round != 4; ++round) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i != tile / 2; ++i) {
      rounds[round + 1][2 * i] = xsimd::zip_lo(rounds[round][i], rounds[round][i + tile / 2]);
      rounds[round + 1][2 * i + 1] = xsimd::zip_hi(rounds[round][i], rounds[round][i + tile / 2]);
    }
  }
#pragma GCC unroll 16
  for (std::size_t i = 0; i != tile; ++i) rounds[4][i].store_unaligned(to + i * to_stride);
}

}  // namespace

void transpose(const char* from, std::size_t rows, std::size_t columns, char* to) noexcept {
  const std::size_t tiled_rows = rows - rows % tile;
  const std::size_t tiled_columns = columns - columns % tile;
  for (std::size_t row = 0; row != tiled_rows; row += tile) {
    for (std::size_t column = 0; column != tiled_columns; column += tile) {
      transpose_tile(reinterpret_cast<const std::uint8_t*>(from + row * columns + column), columns,
                     reinterpret_cast<std::uint8_t*>(to + column * rows + row), rows);
    }
  }
  for (std::size_t row = 0; row != rows; ++row) {
    for (std::size_t column = row < tiled_rows ? tiled_columns : 0; column != columns; ++column)
      to[column * rows + row] = from[row * columns + column];
  }
}

}  // namespace ringtap::simd
