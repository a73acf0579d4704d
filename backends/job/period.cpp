#include "job/period.hpp"

#include <unordered_map>

#include "job/analysis.hpp"

namespace ringtap::job {
namespace {

// The second pipeline's detectors began with the period, and so know less.
void take_verdicts(const analysis::SeriesData& whole, const std::vector<Anomaly>& anomalies,
                   analysis::SeriesData& part) {
  part.is_too_short = whole.is_too_short;
  part.is_increment = whole.is_increment;
  const auto is_its = [&](const Anomaly& each) {
    return each.series == part.key.name && each.labels == part.key.labels;
  };
  if (part.last_alarm && std::ranges::none_of(anomalies, is_its)) part.last_alarm.reset();
}

}  // namespace

bool Period::overlaps(const Anomaly& anomaly, Time now) const noexcept {
  if (is_whole()) return true;
  if (!anomaly.time) return false;
  const Time first = std::min(anomaly.began.value_or(*anomaly.time), *anomaly.time);
  const Time last = std::max(anomaly.ended.value_or(anomaly.began ? now : *anomaly.time), *anomaly.time);
  return last >= since.value_or(Time::min()) && first < until.value_or(Time::max());
}

PeriodPipelines::PeriodPipelines(const core::Catalogue& catalogue, const Properties& process,
                                 const AnalyzeOptions& options, const domains::OperatorSource& operators)
    : period_{options.since, options.until}, whole_{make_pipeline(catalogue, process, options, operators)} {
  if (period_.is_whole()) return;
  AnalyzeOptions unheard = options;
  unheard.sink = nullptr;
  part_ = make_pipeline(catalogue, process, unheard, operators);
  part_->keep_anomalies(1);
}

pipeline::RawSnapshot PeriodPipelines::snapshot() {
  pipeline::RawSnapshot whole = whole_->snapshot();
  if (!part_) return whole;
  pipeline::RawSnapshot part = part_->snapshot();
  Snapshot& report = part.partial;
  report.anomalies = std::move(whole.partial.anomalies);
  report.earlier_anomalies = whole.partial.earlier_anomalies;
  std::erase_if(report.anomalies,
                [&](const Anomaly& anomaly) { return !period_.overlaps(anomaly, latest_); });
  report.worst.reset();
  for (const Anomaly& anomaly : report.anomalies)
    report.worst = std::max(report.worst, std::optional{anomaly.severity});

  std::unordered_map<core::SeriesKey, const analysis::SeriesData*, core::SeriesKeyHash> judged;
  for (const analysis::SeriesData& series : whole.series) judged.emplace(series.key, &series);
  std::erase_if(part.series, [](const auto& series) { return series.moments.count + series.nonfinite == 0; });
  for (analysis::SeriesData& series : part.series) {
    if (const auto found = judged.find(series.key); found != judged.end())
      take_verdicts(*found->second, report.anomalies, series);
  }
  return part;
}

}  // namespace ringtap::job
