// The cause beside the effect: an anomaly's series and those of its evidence, over the same stretch of the
// run.
#pragma once

#include "render/html/page.hpp"
#include "render/json.hpp"

namespace ringtap::render {

// Charts as chart.js draws them, the anomaly's own first if it has one. Empty if no evidence is a series.
// It is best called before the traces are thinned.
Json close_ups_of(const Run& run, const Anomaly& anomaly);

}  // namespace ringtap::render
