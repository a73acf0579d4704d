#include "monitor/limit_check.hpp"

#include "analysis/limit_matching.hpp"
#include "core/diagnostics.hpp"

namespace ringtap::monitor {

void LimitCheck::tick(std::int64_t time, pipeline::Pipeline& pipeline) {
  if (!start_) start_ = time;
  const std::chrono::minutes due = checked_ < wait_for_slips ? wait_for_slips : wait_for_all;
  if (checked_ == due || std::chrono::nanoseconds{time - *start_} < due) return;
  checked_ = due;
  check(pipeline, due == wait_for_all, "after " + std::to_string(due.count()) + " min, ");
}

void LimitCheck::check(pipeline::Pipeline& pipeline, bool tells_all, const std::string& when) {
  if (untold_.empty()) return;
  const pipeline::Metrics metrics = pipeline.metrics(false);
  analysis::RunNames names = analysis::names_in(metrics.summaries);
  for (const auto& series : metrics.series) names.series.push_back(series.key->name);
  std::erase_if(untold_, [&](const Limit& limit) {
    const std::optional<analysis::Unmatched> found = analysis::unmatched(limit, names);
    const bool is_told = found && (found->has_suggestion || (tells_all && !is_worker_));
    if (is_told) core::warn(when + found->sentence);
    return is_told || !found;
  });
}

}  // namespace ringtap::monitor
