// The table of one instruction set's kernels. The build compiles this file once for each, and gives
// RINGTAP_SIMD_ARCH (xsimd's name), RINGTAP_SIMD_NAME (ours) and RINGTAP_SIMD_TABLE.
#include "simd/kernels.hpp"

#include "buckets.hpp"
#include "reductions.hpp"
#include "rolling.hpp"

namespace ringtap::simd {

extern const Kernels RINGTAP_SIMD_TABLE;
const Kernels RINGTAP_SIMD_TABLE{RINGTAP_SIMD_NAME, moments,          extremes,
                                 rolling_scores,    rolling_extremes, fit_line,
                                 bucket_indices,    correlation,      autocorrelation};

}  // namespace ringtap::simd
