// A bound on the labels of failures' reasons over all of a server's workers, each of which has its own.
#pragma once

#include "render/metric_families.hpp"
#include "sinks/prometheus/siblings.hpp"

namespace ringtap::sinks {

// The first reasons of each model get a label, and later ones are added to "(other)". Which have one is kept
// in the siblings' folder, so that no count moves from one label to another when a worker or the port's
// holder changes. That is written only with `has_turn`.
void bound_reasons(render::MetricSet& metrics, const Siblings& siblings, bool has_turn,
                   std::size_t max_series);

}  // namespace ringtap::sinks
