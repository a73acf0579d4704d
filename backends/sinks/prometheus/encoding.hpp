// A MetricSet as siblings share it. Only the build that wrote the bytes reads them.
#pragma once

#include "render/metric_families.hpp"
#include "sinks/prometheus/siblings.hpp"

namespace ringtap::sinks {

// The totals of the retired also name the siblings that they took in last.
std::string encode(const render::MetricSet& metrics, const std::vector<Siblings::Id>& taken_in = {});

// Empty for bytes that are empty or damaged.
render::MetricSet decode(const std::string& bytes, std::vector<Siblings::Id>* taken_in = nullptr);

}  // namespace ringtap::sinks
