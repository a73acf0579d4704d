#include "analysis/count_rates.hpp"

#include <cmath>

namespace ringtap::analysis {
namespace {

// A rate is taken over whole seconds, until it has so many increments that chance moves it by a fifth only.
constexpr std::uint64_t increments_per_rate = 25;
constexpr std::int64_t longest_rate = 60 * detect::one_second;

}  // namespace

void CountRates::add(const Batch& batch) {
  auto found = counts_.find(batch.index);
  if (found == counts_.end()) {
    const core::SeriesKey& key = batch.series.key;
    found = counts_.emplace(batch.index, Count{key.name.substr(0, key.name.rfind('.')), key.labels}).first;
  }
  Count& count = found->second;
  for (const Sample& sample : batch.samples) count.sum += std::isfinite(sample.value) ? sample.value : 0;
  count.increments += batch.samples.size();
}

bool CountRates::close_second(std::int64_t time, SeriesTable& table) {
  for (auto& [index, count] : counts_) {
    if (count.since && *count.since >= excused_until_) {  // its first second is only a part of one
      if (count.increments < increments_per_rate && time - *count.since < longest_rate) continue;
      if (!count.rate)
        count.rate = table.find_or_add({count.name + ".rate", count.labels},
                                       {.unit = "1/s", .preset = Preset::general});
      table.append(*count.rate, count.sum * detect::one_second / static_cast<double>(time - *count.since),
                   unknown, time - 1);
    }
    count.since = time;
    count.sum = 0;
    count.increments = 0;
  }
  return !counts_.empty();
}

}  // namespace ringtap::analysis
