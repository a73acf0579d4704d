// The analysis of one process, or of a table, for a report that may cover only a period of it.
//
// An incident is judged by what was normal before it, so one pipeline gets everything, and the period's
// anomalies are among its own. The period's statistics come from a second one, which gets only the period.
#pragma once

#include <ringtap/reader.hpp>

#include "pipeline/pipeline.hpp"

namespace ringtap::job {

struct Period {
  std::optional<Time> since{};
  std::optional<Time> until{};  // exclusive

  bool is_whole() const noexcept { return !since && !until; }
  bool covers(Time time) const noexcept {
    return time >= since.value_or(Time::min()) && time < until.value_or(Time::max());
  }

  // Whether any of its incident lies in the period. One that began and has not ended lasts until `now`.
  bool overlaps(const Anomaly& anomaly, Time now) const noexcept;
};

class PeriodPipelines {
 public:
  // As make_pipeline(). `options` has no `last`.
  PeriodPipelines(const core::Catalogue& catalogue, const Properties& process, const AnalyzeOptions& options,
                  const domains::OperatorSource& operators = {});

  const Period& period() const noexcept { return period_; }
  pipeline::Pipeline& whole() noexcept { return *whole_; }

  // Null if the report covers all.
  pipeline::Pipeline* part() noexcept { return part_.get(); }

  // If there is a part, call it with the time of all that is fed. Returns whether the part is to get it.
  bool reach(Time time) noexcept {
    latest_ = std::max(latest_, time);
    return period_.covers(time);
  }
  bool has_passed_period() const noexcept { return period_.until && latest_ >= *period_.until; }

  pipeline::RawSnapshot snapshot();

 private:
  Period period_;
  Time latest_ = Time::min();
  std::unique_ptr<pipeline::Pipeline> whole_;
  std::unique_ptr<pipeline::Pipeline> part_;
};

}  // namespace ringtap::job
