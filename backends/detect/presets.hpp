// Which detector watches each role, and with what settings.
#pragma once

#include <ringtap/names.hpp>

#include "detect/curve.hpp"
#include "detect/detector.hpp"

namespace ringtap::detect {

struct Settings {
  double threshold = 1;            // multiplies the evidence that an alarm takes
  double resolution = 0;           // of a timing: differences well below this are noise
  double memory_limit = infinity;  // in the series' unit
  double patience = 0;  // of a duration: a rise to less than double is told once it has lasted so long
};

CurveKind loss_kind() noexcept;

// Nothing for a role that is no learning curve.
std::optional<CurveKind> curve_kind_of(SeriesRole role) noexcept;

// Null for a counter.
std::unique_ptr<Detector> make_detector(SeriesRole role, const Settings& settings);

}  // namespace ringtap::detect
