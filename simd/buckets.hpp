// The kernel that finds sketch buckets: ceil(64 * log2 |x|) - 1.
//
// It looks them up by the leading bits of the mantissa, which is three times as fast as a logarithm in AVX2.
// The table is made at compile time, so a value falls into the same bucket on every machine, and sketches
// from different ones merge.
#pragma once

#include "batch.hpp"
#include "simd/kernels.hpp"

namespace ringtap::simd {
namespace {  // NOLINT(google-build-namespaces): see batch.hpp

// An octave is cut into even cells. Each is narrower than any bucket, so one bucket at most begins in it.
class BucketTable {
 public:
  constexpr BucketTable() {
    std::uint64_t bucket = 0;
    for (std::uint64_t cell = 0; cell != cells; ++cell) {
      std::uint64_t start = one_bits + (cell << cell_shift);
      if (const std::uint64_t next = start_of(bucket + 1); next < start + (std::uint64_t{1} << cell_shift)) {
        start = next;
        ++bucket;
      }
      offsets_[cell] = (bucket << bucket_shift) - start;
    }
  }

  std::int64_t bucket_of(double value) const {
    // Less one, because a bucket has its upper bound.
    const std::uint64_t bits = (__builtin_bit_cast(std::uint64_t, value) & magnitude_mask) - 1;
    return static_cast<std::int64_t>(bits + offsets_[(bits >> cell_shift) % cells]) >> bucket_shift;
  }

 private:
  static constexpr std::uint64_t one_bits = 0x3ff0'0000'0000'0000;
  static constexpr std::uint64_t magnitude_mask = 0x7fff'ffff'ffff'ffff;
  static constexpr unsigned bucket_shift = 46;  // which leaves the exponent, times 64
  static constexpr unsigned cell_shift = bucket_shift - 1;
  static constexpr std::uint64_t cells = 128;
  static_assert(buckets_per_octave == 64);

  // The bits of 2^(bucket / 64).
  static constexpr std::uint64_t start_of(std::uint64_t bucket) {
    constexpr double roots[] = {1.01088928605170046,
                                1.02189714865411668,
                                1.04427378242741384,
                                1.09050773266525766,
                                1.18920711500272107,
                                1.41421356237309505,
                                2};
    double start = 1;
    for (const double root : roots) {
      if (bucket % 2 != 0) start *= root;
      bucket /= 2;
    }
    return __builtin_bit_cast(std::uint64_t, start);
  }

  // With one of these added, the bits of a value in its cell borrow from the bucket's number if they lie
  // below that bucket's start.
  std::uint64_t offsets_[cells] = {};
};

RINGTAP_KERNEL inline void bucket_indices(const double* values, std::size_t size, std::int64_t* indices) {
  static constexpr BucketTable table;
#pragma GCC unroll 4
  for (std::size_t at = 0; at != size; ++at) indices[at] = table.bucket_of(values[at]);
}

}  // namespace
}  // namespace ringtap::simd
