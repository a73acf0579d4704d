// What a workload will take, how surely, and which measurements would make that surer.
#pragma once

#include <array>

#include "opmodel/rows.hpp"

namespace ringtap::opmodel {

struct ForecastRow {
  op::Prediction prediction;
  std::uint64_t count;

  double total_us() const noexcept { return prediction.latency_us * static_cast<double>(count); }
};

// A measurement to take.
struct Suggestion {
  op::Call call;
  double doubt_us;  // the time that rests on it, less the share that is trusted
  std::string_view reason;
};

struct Forecast {
  std::string device;
  std::vector<ForecastRow> rows{};
  double total_us = 0;
  std::array<double, 3> us_by_bound{};   // by op::Bound
  std::array<double, 4> us_by_source{};  // by op::Source
  op::Coverage coverage{};
  std::vector<Suggestion> suggestions{};  // the most valuable first
  std::vector<std::string> notes{};
};

Forecast predict(const std::vector<WorkloadRow>& workload, std::shared_ptr<const op::DataSource> table,
                 const op::Device& device, std::vector<std::string> notes);

}  // namespace ringtap::opmodel
