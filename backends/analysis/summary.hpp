// From the raw state of series to a snapshot's statistics and patterns.
#pragma once

#include <span>

#include <ringtap/snapshot.hpp>

#include "analysis/series.hpp"

namespace ringtap::analysis {

// With quantiles within 1%.
Statistics estimate_statistics(const simd::Moments& moments, const Sketch& sketch);

// Fills snapshot.series and snapshot.patterns.
void summarise(std::span<const SeriesData> series, const simd::Kernels& kernels, Snapshot& snapshot);

}  // namespace ringtap::analysis
