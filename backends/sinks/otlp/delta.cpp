#include "sinks/otlp/delta.hpp"

#include <algorithm>
#include <unordered_map>

namespace ringtap::sinks {
namespace {

using analysis::Sketch;
using pipeline::SeriesMetric;

void subtract(const SeriesMetric& earlier, SeriesMetric& now) {
  Sketch gained;
  for (const Sketch::Sign sign : {Sketch::positive, Sketch::negative}) {
    const std::vector<Sketch::Bucket> before = earlier.sketch.buckets(sign);
    for (Sketch::Bucket bucket : now.sketch.buckets(sign)) {
      const auto same = std::ranges::lower_bound(before, bucket.index, {}, &Sketch::Bucket::index);
      if (same != before.end() && same->index == bucket.index) bucket.count -= same->count;
      if (bucket.count != 0) gained.add(sign, bucket);
    }
  }
  const std::uint64_t count = std::max(now.moments.count - earlier.moments.count, gained.count());
  gained.add_zeros(count - gained.count());
  const double sum =
      now.is_counter() ? render::steady_sum(now) - render::steady_sum(earlier) : now.sum() - earlier.sum();
  now.set_totals(count, std::max(sum, 0.0));
  now.sketch = pipeline::PackedSketch{gained};
}

}  // namespace

render::MetricSet since(const render::MetricSet& earlier, render::MetricSet now) {
  std::map<std::pair<std::string_view, Labels>, double> counts;
  for (const render::MetricFamily& family : earlier.families) {
    for (const auto& point : family.points) counts[{family.name, point.labels}] = point.value;
  }
  for (render::MetricFamily& family : now.families) {
    if (!family.is_counter()) continue;
    for (auto& point : family.points)
      point.value = std::max(point.value - counts[{family.name, point.labels}], 0.0);
  }

  std::unordered_map<core::SeriesKey, const SeriesMetric*, core::SeriesKeyHash> known;
  for (const SeriesMetric& series : earlier.series) known.emplace(*series.key, &series);
  for (SeriesMetric& series : now.series) {
    if (const auto found = known.find(*series.key); found != known.end()) subtract(*found->second, series);
  }
  return now;
}

}  // namespace ringtap::sinks
