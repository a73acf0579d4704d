// The kernel that finds sketch buckets: ceil(64 * log2 |x|) - 1.
//
// It has its own logarithm, made only of operations that IEEE 754 rounds exactly, so that a value falls
// into the same bucket on every machine and sketches from different ones merge.
#pragma once

#include "batch.hpp"
#include "simd/kernels.hpp"

namespace ringtap::simd {
namespace {  // NOLINT(google-build-namespaces): see batch.hpp

inline Bits buckets_of(Batch values) {
  constexpr std::uint64_t one_bits = 0x3ff0'0000'0000'0000;
  constexpr std::uint64_t root_half_bits = 0x3fe6'a09e'667f'3bcd;  // sqrt(1/2)
  constexpr std::uint64_t exponent_mask = 0x7ff0'0000'0000'0000;
  constexpr std::uint64_t exponent_bias = 1023;
  constexpr int mantissa_bits = 52;
  constexpr int octave_bits = 6;
  static_assert(1 << octave_bits == buckets_per_octave);

  // |x| = m * 2^e, with m in [sqrt(1/2), sqrt(2)). The largest doubles carry into the all-ones exponent.
  const Bits magnitude = to_bits(xsimd::abs(values));
  const Bits exponent = (magnitude + Bits(one_bits - root_half_bits)) & Bits(exponent_mask);
  const Batch m = from_bits(magnitude - exponent + Bits(one_bits));

  // ln m = 2 (s + s^3/3 + s^5/5 + ...), where |s| < 0.172: the first term left out is below 4e-14.
  const Batch one(1.0);
  const Batch s = (m - one) / (m + one);
  const Batch s2 = s * s;
  const Batch s4 = s2 * s2;
  const auto pair = [&](double first) { return Batch(1 / first) + s2 * Batch(1 / (first + 2)); };
  const Batch series = (pair(1) + s4 * pair(5)) + (s4 * s4) * (pair(9) + s4 * pair(13));
  constexpr double ln_2 = 0.693147180559945309417;
  const Batch position = s * series * Batch(2 * buckets_per_octave / ln_2);

  // Adding 1.5 * 2^52 rounds to an integer, and leaves that integer in the low bits.
  const Batch rounder(0x1.8p52);
  const Batch nearest = position + rounder;
  const Batch below = xsimd::select(position > nearest - rounder, nearest, nearest - one);
  const Bits octaves = exponent >> (mantissa_bits - octave_bits);
  return octaves - Bits(exponent_bias * buckets_per_octave) + (to_bits(below) - to_bits(rounder));
}

RINGTAP_KERNEL inline void bucket_indices(const double* values, std::size_t size, std::int64_t* indices) {
  auto* const out = reinterpret_cast<std::uint64_t*>(indices);  // negative ones wrap into two's complement
  std::size_t at = 0;
  for (; at + lanes <= size; at += lanes) buckets_of(load(values + at)).store_unaligned(out + at);
  if (at != size) store_first(buckets_of(load_first(values + at, size - at, 1)), out + at, size - at);
}

}  // namespace
}  // namespace ringtap::simd
