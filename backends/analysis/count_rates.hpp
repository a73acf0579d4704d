// The rate of each count: `cache_miss.rate` from the increments in `cache_miss.count`.
#pragma once

#include <map>

#include "analysis/series_table.hpp"

namespace ringtap::analysis {

class CountRates {
 public:
  // Of a series whose samples are increments.
  void add(const Batch& batch);

  // Until this time the process was paused, or events were dropped. That gives no rate.
  void excuse(std::int64_t time) noexcept { excused_until_ = time; }

  // The second that ends at `time` is over. Returns whether there are counts, whose rates need every second.
  bool close_second(std::int64_t time, SeriesTable& table);

 private:
  struct Count {
    std::string name;
    Labels labels;
    std::optional<SeriesIndex> rate{};
    std::optional<std::int64_t> since{};
    double sum = 0;
    std::uint64_t increments = 0;
  };

  std::map<SeriesIndex, Count> counts_;
  std::int64_t excused_until_ = 0;
};

}  // namespace ringtap::analysis
