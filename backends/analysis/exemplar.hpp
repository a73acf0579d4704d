// A sample of a timing, with the id of the request that it came from.
#pragma once

#include "core/catalogue.hpp"

namespace ringtap::analysis {

struct Exemplar {
  core::SeriesKey series;
  std::string request_id;
  double value;
  std::int64_t time;
};

}  // namespace ringtap::analysis
