// The `correlation` pattern, as measured: series that rise and fall together once their trends are out.
#pragma once

#include <span>

#include "analysis/series.hpp"

namespace ringtap::analysis {

// Among those series that have kept the places of their samples. At most the strongest few dozen.
std::vector<Pattern> find_correlations(std::span<const SeriesData> series, const simd::Kernels& kernels);

}  // namespace ringtap::analysis
