// What is left of a window once its trend is taken out, and the periods in that.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "simd/kernels.hpp"

namespace ringtap::analysis {

struct Residuals {
  std::vector<double> values;  // with mean 0 and variance 1
  double scale;                // their standard deviation, in the window's unit
};

// Less a moving mean, which takes out curves as well as lines. Nothing if the window is too short to
// tell, or is all trend.
std::optional<Residuals> detrend(std::span<const double> window, const simd::Kernels& kernels);

struct Period {
  std::size_t samples;
  double strength;  // the autocorrelation there
};

// The first clear peak of their autocorrelation, if they repeat three times and it could hardly be chance.
std::optional<Period> find_period(std::span<const double> residuals, const simd::Kernels& kernels);

}  // namespace ringtap::analysis
