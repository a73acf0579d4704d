// The vector type of the instruction set being compiled, and all that differs between xsimd's versions.
//
// This and the kernels' headers belong to kernels.cpp alone. Their names are local to each compilation
// of it, and each kernel is flattened, so no code for one instruction set can be linked into another.
#pragma once

#include <cstddef>
#include <cstdint>

#include <xsimd/xsimd.hpp>

#define RINGTAP_KERNEL __attribute__((flatten))

namespace ringtap::simd {
namespace {  // NOLINT(google-build-namespaces): see above

using Batch = xsimd::batch<double, xsimd::RINGTAP_SIMD_ARCH>;
inline constexpr std::size_t lanes = Batch::size;
inline constexpr double infinity = __builtin_inf();

inline Batch load(const double* values) { return Batch::load_unaligned(values); }

// The first `count` lanes from memory, and `filler` in the rest.
inline Batch load_first(const double* values, std::size_t count, double filler) {
  double buffer[lanes];
  for (std::size_t lane = 0; lane != lanes; ++lane) buffer[lane] = lane < count ? values[lane] : filler;
  return load(buffer);
}

template <class Vector, class T>
void store_first(Vector batch, T* out, std::size_t count) {
  if (count >= lanes) return batch.store_unaligned(out);
  T buffer[lanes];
  batch.store_unaligned(buffer);
  for (std::size_t lane = 0; lane != count; ++lane) out[lane] = buffer[lane];
}

// The associative operations that kernels reduce and scan with, on doubles and on batches.
struct Sum {
  static constexpr double identity = 0;
  template <class T>
  static T apply(T a, T b) {
    return a + b;
  }
};

struct Min {
  static constexpr double identity = infinity;
  static double apply(double a, double b) { return b < a ? b : a; }
  static Batch apply(Batch a, Batch b) { return xsimd::min(a, b); }
};

struct Max {
  static constexpr double identity = -infinity;
  static double apply(double a, double b) { return b > a ? b : a; }
  static Batch apply(Batch a, Batch b) { return xsimd::max(a, b); }
};

// Through memory, because xsimd's own reductions changed their names, and once lacked min and max.
template <class Op>
double across_lanes(Batch batch) {
  double buffer[lanes];
  batch.store_unaligned(buffer);
  for (std::size_t half = lanes / 2; half != 0; half /= 2) {
    for (std::size_t lane = 0; lane != half; ++lane)
      buffer[lane] = Op::apply(buffer[lane], buffer[lane + half]);
  }
  return buffer[0];
}

}  // namespace
}  // namespace ringtap::simd
