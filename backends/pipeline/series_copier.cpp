#include "pipeline/series_copier.hpp"

namespace ringtap::pipeline {

std::vector<SeriesMetric> SeriesCopier::copy(const analysis::SeriesTable& table, bool with_every_sketch) {
  std::vector<SeriesMetric> metrics;
  metrics.reserve(keys_.size());
  std::vector<std::pair<const analysis::Sketch*, std::size_t>> sketches;  // and their places in `metrics`
  table.for_each([&](const analysis::SeriesState& series) {
    const analysis::SeriesData& data = series.data();
    if (series.index() >= keys_.size()) keys_.resize(series.index() + std::size_t{1});
    auto& key = keys_[series.index()];
    if (!key) key = std::make_shared<core::SeriesKey>(data.key);
    if (with_every_sketch || is_timing(data.unit, data.preset))
      sketches.emplace_back(&data.sketch, metrics.size());
    metrics.push_back({key, data.unit, data.preset, data.latest, data.latest_time, data.nonfinite,
                       data.moments, PackedSketch{}, data.is_increment});
  });
  // Of thousands of sketches none is in the cache, so the next is fetched while one is packed.
  for (std::size_t i = 0; i != sketches.size(); ++i) {
    if (i + 1 != sketches.size()) sketches[i + 1].first->prefetch();
    metrics[sketches[i].second].sketch = PackedSketch{*sketches[i].first};
  }
  return metrics;
}

}  // namespace ringtap::pipeline
