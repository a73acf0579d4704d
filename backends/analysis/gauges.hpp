// Patterns in the gauges of a device: a ratio at its limit, and two rules of thumb on how they go together.
#pragma once

#include <span>

#include "analysis/series.hpp"

namespace ringtap::analysis {

std::vector<Pattern> read_gauges(std::span<const SeriesData> series);

// How much there usually is to gain by acting on this series.
double series_weight(std::string_view name);

}  // namespace ringtap::analysis
