// The kernels' scalar twins, for tests and benchmarks.
#pragma once

#include "simd/kernels.hpp"

namespace ringtap::simd {

// The definitions, as plainly as they can be written: two passes in long double over every window.
extern const Kernels scalar_oracle;

// What one would write for speed without SIMD: plain loops in double, running sums for the rolling
// scores (which a huge value spoils for good), and monotonic queues for the rolling extremes.
extern const Kernels scalar_baseline;

}  // namespace ringtap::simd
