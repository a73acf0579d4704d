// Patterns in a series' window, and their ranking.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include <ringtap/anomaly.hpp>

#include "simd/kernels.hpp"

namespace ringtap::analysis {

// The least-squares trend, if it explains over half the variance and could hardly be chance. The
// result lacks its series and score.
std::optional<Pattern> find_trend(std::span<const double> window, const simd::Kernels& kernels);

// For a window with no trend: stable or volatile.
Direction steadiness(const simd::Moments& window) noexcept;

// Gives each its score, and sorts them: the highest first, and ties by name.
void rank(std::vector<Pattern>& patterns);

}  // namespace ringtap::analysis
