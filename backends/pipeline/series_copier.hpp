// Copying the series' metrics out of the table. The consumer does it, and drains no ring meanwhile.
#pragma once

#include "analysis/series_table.hpp"
#include "pipeline/metrics.hpp"

namespace ringtap::pipeline {

// For one table.
class SeriesCopier {
 public:
  std::vector<SeriesMetric> copy(const analysis::SeriesTable& table, bool with_every_sketch);

 private:
  std::vector<std::shared_ptr<const core::SeriesKey>> keys_;  // by SeriesIndex; each is copied only once
};

}  // namespace ringtap::pipeline
