// Adding up the metrics of siblings, living and ended, so that no counter ever goes back.
#pragma once

#include "render/metric_families.hpp"
#include "sinks/prometheus/siblings.hpp"

namespace ringtap::sinks {

// All are for the holder of the port. The totals of those that have ended keep at most `max_series` series.

// A series' gauge is the latest sample in any of them.
render::MetricSet add_siblings(render::MetricSet own, const Siblings& siblings, std::size_t max_series);

// For one that has no siblings yet. The reasons of failures that it serves keep their labels when some come.
void keep_labels_of(render::MetricSet& own, const Siblings& siblings, std::size_t max_series);

// Moves those that have ended into one file.
void retire_the_ended(const Siblings& siblings, std::size_t max_series);

}  // namespace ringtap::sinks
