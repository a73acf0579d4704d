#include "pipeline/explainer.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "detect/numbers.hpp"
#include "detect/parameters.hpp"
#include "explain/explain.hpp"
#include "explain/verdict_wording.hpp"

namespace ringtap::pipeline {
namespace {

using detect::Finding;
using explain::Trouble;

// Gathering reads every timeline. In a storm, only the first anomalies of each second get evidence; or of
// each so many samples, where there are no times.
constexpr std::size_t most_gathered = 32;
constexpr std::uint64_t samples_per_allowance = 65'536;

// A slowdown is over when the mean of so many samples, in so many cells, is in the normal range again.
constexpr double recovered_samples = 32;
constexpr std::size_t recovered_cells = 8;

explain::Witness witness_of(const analysis::SeriesState& series) {
  const analysis::SeriesData& data = series.data();
  return {data.key, data.unit, data.role, series.watcher().watch().seconds_per_unit, *series.timeline()};
}

bool is_slowdown(const detect::Alarm& alarm, SeriesRole role) noexcept {
  const bool is_timing =
      role == SeriesRole::duration || role == SeriesRole::latency || role == SeriesRole::throughput;
  return is_timing && (alarm.finding == Finding::slowed || alarm.finding == Finding::recurring_stall ||
                       alarm.finding == Finding::tail_grew || alarm.finding == Finding::past_limit);
}

// How many of its series' last samples show the fault.
double extent_of(const detect::Alarm& alarm) noexcept {
  switch (alarm.finding) {
    case Finding::recurring_stall: return detect::stall::count * alarm.samples;
    case Finding::slowed:
    case Finding::tail_grew:
    case Finding::drift:
    case Finding::overfit:
    case Finding::stuck: return alarm.samples;
    case Finding::nonfinite:
    case Finding::nonfinite_run: return 0;  // a timeline has only finite ones
    default: return 1;
  }
}

// A part's own alarm has medians, which a busy machine disturbs less than a timeline's means.
Evidence evidence_of(const analysis::SeriesData& part, const detect::Alarm& alarm) {
  const double before = explain::figure(alarm.before);
  const double now = explain::figure(alarm.now);
  return {
      EvidenceKind::scope,
      core::display_name(part.key.name, part.key.labels) + " rose to " + core::format_value(now, part.unit) +
          ", from " + core::format_value(before, part.unit),
      part.key.name,
      part.key.labels,
      {{"before", before}, {"now", now}, {"lost_seconds", explain::figure((now - before) * alarm.samples)}}};
}

explain::Mark mark_of(const Anomaly& anomaly, std::uint64_t order) {
  return {order, anomaly.time ? anomaly.time->time_since_epoch().count() : detect::no_time};
}

}  // namespace

std::optional<Anomaly> Explainer::add(explain::Fault fault, std::uint64_t order,
                                      const analysis::Origin& origin) {
  analysis::Origin effect = origin;
  if (retell_as_step(fault, order, effect)) fault.watch = "part";
  // A step is noisier than its parts, whose own past says better when it began and what it has cost.
  const bool is_part = table_.series(origin.series).watcher().watch().is_step_part;
  const std::optional<explain::Episode> episode = gather(fault.anomaly, order, is_part ? origin : effect);
  Anomaly& anomaly = fault.anomaly;
  // Only a level that has moved can be seen to come back.
  if (!episode || !anomaly.time || effect.alarm.finding != Finding::slowed) return std::move(anomaly);

  if (episode->began != detect::no_time) anomaly.began = Time{std::chrono::nanoseconds{episode->began}};
  if (fault.trouble == Trouble::other) fault.trouble = Trouble::timing;
  const auto is_same = [&](const Slowdown& each) {
    return each.series == effect.series && each.watch == fault.watch;
  };
  std::erase_if(slowdowns_, is_same);
  // A mean is above a median, so half the way back will do.
  const double halfway = (effect.alarm.before + effect.alarm.now) / 2;
  const Range normal = effect.alarm.now > effect.alarm.before ? Range{-detect::infinity, halfway}
                                                              : Range{halfway, detect::infinity};
  slowdowns_.push_back({effect.series, fault.watch, normal, order, mark_of(anomaly, order).time});
  return incidents_.add(fault, order) ? std::optional{std::move(anomaly)} : std::nullopt;
}

std::optional<Anomaly> Explainer::add(explain::Fault fault, std::uint64_t order) {
  Anomaly& anomaly = fault.anomaly;
  const std::int64_t now = mark_of(anomaly, order).time;
  const std::int64_t began = anomaly.began ? anomaly.began->time_since_epoch().count() : now;
  const std::vector<explain::Witness> others = witnesses();
  // What few requests suffer is not explained by what all of them share.
  std::optional<explain::Episode> episode;
  if (fault.trouble != Trouble::few && may_gather(order))
    episode = explain::episode_between(began, now, is_loss_of_time(fault));
  explain::add_evidence(anomaly, episode, others);
  return incidents_.add(fault, order) ? std::optional{std::move(anomaly)} : std::nullopt;
}

bool Explainer::is_loss_of_time(const explain::Fault& fault) const {
  bool is_timing = false;
  table_.for_each_witness([&](const analysis::SeriesState& series) {
    is_timing = is_timing ||
                (series.data().key.name == fault.anomaly.series && series.watcher().watch().seconds_per_unit);
  });
  return is_timing || fault.trouble == Trouble::congestion || fault.anomaly.kind == AnomalyKind::stall;
}

std::optional<explain::Episode> Explainer::gather(Anomaly& anomaly, std::uint64_t order,
                                                  const analysis::Origin& origin) {
  const analysis::SeriesState& series = table_.series(origin.series);
  const detect::Alarm& alarm = origin.alarm;
  std::optional<explain::Episode> episode;
  // Outliers are one sample in twenty, and what is judged in hindsight has no past to compare with.
  if (series.timeline() != nullptr && alarm.finding != Finding::outlier && alarm.hindsight == 0 &&
      may_gather(order)) {
    episode = explain::episode_of(witness_of(series), extent_of(alarm), mark_of(anomaly, order),
                                  is_slowdown(alarm, series.data().role));
  }
  explain::add_evidence(anomaly, episode, episode ? witnesses() : std::vector<explain::Witness>{});
  return episode;
}

// A part shows a slowdown some samples before its step does. It is the step that users care for, so if that
// has slowed as well, the fault becomes the step's, and the part will be its evidence.
bool Explainer::retell_as_step(explain::Fault& fault, std::uint64_t order, analysis::Origin& origin) const {
  const analysis::SeriesState& part = table_.series(origin.series);
  const analysis::Watch& watch = part.watcher().watch();
  const std::optional<analysis::SeriesIndex> whole = table_.whole_step_of(origin.series, order);
  if (origin.alarm.finding != Finding::slowed || watch.role != SeriesRole::duration || !whole ||
      part.timeline() == nullptr || !fault.anomaly.time)
    return false;
  const explain::Mark now = mark_of(fault.anomaly, order);
  const auto episode = explain::episode_of(witness_of(part), origin.alarm.samples, now, true);
  if (!episode) return false;
  const analysis::SeriesState& step = table_.series(*whole);
  const auto cells = step.timeline()->cells_until(now.order, now.time);
  const explain::Stretch usual = explain::stretch_of(cells, episode->usual_from, episode->usual_to);
  const explain::Stretch during = explain::stretch_of(cells, episode->onset, explain::the_end);
  if (usual.count == 0 || during.count < 2) return false;
  // A sum has lost just what its part has, whatever its pace was before. Its sample comes after the part's,
  // so its stretch has one fewer of the slow ones.
  const double without_loss = during.mean() - episode->lost * (1 - 1 / during.count) / during.count;
  const double rise = origin.alarm.now - origin.alarm.before;
  const double before = explain::figure(watch.is_step_part ? without_loss : usual.mean());
  const double level = explain::figure(watch.is_step_part ? before + rise : during.mean());
  if (before <= 0) return false;
  const double harm = (level - before) / before / detect::timing::medium_rise;
  const double lost = (level - before) * during.count * step.watcher().watch().seconds_per_unit.value_or(0);
  if (watch.is_step_part) {
    fault.anomaly.evidence.push_back(evidence_of(part.data(), origin.alarm));
  } else if (harm < 1 || lost < episode->lost / 2 || lost > 2 * episode->lost) {
    return false;
  }

  origin = {*whole,
            {Finding::slowed,
             harm,
             {0, (before + level) / 2},
             origin.alarm.confidence,
             before,
             level,
             during.count}};
  Anomaly& anomaly = fault.anomaly;
  anomaly.series = step.data().key.name;
  anomaly.labels = step.data().key.labels;
  anomaly.severity = std::max(anomaly.severity, detect::severity_of(harm));
  anomaly.row = static_cast<std::uint64_t>(cells.back().earlier + cells.back().count) - 1;
  anomaly.value = level;
  anomaly.expected = origin.alarm.expected;
  anomaly.message = explain::message_for(anomaly, origin.alarm, step.data().role, step.data().unit);
  return true;
}

bool Explainer::close_second(std::int64_t time, std::vector<explain::Fault>& faults) {
  gathered_ = 0;
  bool has_recent_samples = false;
  std::erase_if(slowdowns_, [&](const Slowdown& slowdown) {
    const analysis::SeriesState& series = table_.series(slowdown.series);
    const detect::Timeline& timeline = *series.timeline();
    if (timeline.fine_cells().empty()) return false;
    has_recent_samples = true;
    const std::optional<double> mean = timeline.last_mean(recovered_samples, recovered_cells, slowdown.order);
    const bool is_over = mean && *mean >= slowdown.normal.low && *mean <= slowdown.normal.high;
    if (!is_over && time - slowdown.told < detect::Lifecycle::longest) return false;
    const detect::Verdict end{is_over ? detect::Verdict::over : detect::Verdict::now_usual};
    faults.push_back(explain::fault_of(series.data().key, slowdown.watch, end, time, 0));
    return true;
  });
  return has_recent_samples;
}

std::vector<explain::Witness> Explainer::witnesses() const {
  std::vector<explain::Witness> witnesses;
  table_.for_each_witness([&](const analysis::SeriesState& series) {
    // The other series of requests are the effect over again.
    const std::string& name = series.data().key.name;
    if (!name.starts_with("inference.") || name.ends_with(".queue_time") || name.ends_with("tokens"))
      witnesses.push_back(witness_of(series));
  });
  return witnesses;
}

bool Explainer::may_gather(std::uint64_t order) noexcept {
  if (order >= gathered_since_ + samples_per_allowance) {
    gathered_since_ = order;
    gathered_ = 0;
  }
  return gathered_++ < most_gathered;
}

}  // namespace ringtap::pipeline
