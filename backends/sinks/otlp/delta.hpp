// Delta temporality: what counters and histograms have gained since an earlier export.
#pragma once

#include "render/metric_families.hpp"

namespace ringtap::sinks {

// Gauges stay as they are. A series' minimum and maximum remain those of its whole run.
render::MetricSet since(const render::MetricSet& earlier, render::MetricSet now);

}  // namespace ringtap::sinks
