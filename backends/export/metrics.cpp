#include "export/metrics.hpp"

#include <algorithm>

#include "export/summary_sheets.hpp"

namespace ringtap::exporters {
namespace {

// Whole numbers of the summaries that can also fall, as a rollback undoes steps.
constexpr std::array<std::string_view, 4> levels{"in_flight", "models_cached", "steps", "checkpoints"};

Tally::Point point(Labels labels, std::uint64_t count) {
  return {std::move(labels), static_cast<double>(count)};
}

Tally counter(const char* name, const char* help, std::uint64_t count) {
  return {name, help, true, {point({}, count)}};
}

Tally counters(const char* name, const char* help, const char* label,
               const std::map<std::string, std::uint64_t>& counts) {
  Tally tally{name, help, true, {}};
  for (const auto& [value, count] : counts) tally.points.push_back(point({{label, value}}, count));
  return tally;
}

Labels labels_of(AnomalyKind kind, Severity severity) {
  return {{"kind", std::string{to_string(kind)}}, {"severity", std::string{to_string(severity)}}};
}

Tally count_anomalies(const AnomalyCounts& counts) {
  Tally tally{"anomalies", "Anomalies raised.", true, {}};
  for (std::size_t kind = 0; kind != anomaly_kinds; ++kind) {
    for (std::size_t severity = 0; severity != severities; ++severity) {
      tally.points.push_back(point(labels_of(static_cast<AnomalyKind>(kind), static_cast<Severity>(severity)),
                                   counts[kind][severity]));
    }
  }
  return tally;
}

// Unlike a counter's increase, it also tells of an anomaly that came before the first scrape.
Tally time_anomalies(const std::vector<Anomaly>& recent) {
  std::map<Labels, double> latest;
  for (const Anomaly& anomaly : recent) {
    Labels labels = labels_of(anomaly.kind, anomaly.severity);
    labels.emplace("series", core::display_name(anomaly.series, anomaly.labels));
    latest[labels] = std::chrono::duration<double>{anomaly.time.value_or(Time{}).time_since_epoch()}.count();
  }
  Tally tally{"last_anomaly_timestamp_seconds", "When a series last had such an anomaly.", false, {}};
  for (const auto& [labels, time] : latest) tally.points.push_back({labels, time});
  return tally;
}

// The sheets of a binder all have the same figures. Those of a blank one reserve their names, which a series
// could otherwise have until the first sheet came.
void add_summaries(const Binder& binder, const Sheet& blank, std::vector<Tally>& tallies) {
  for (std::size_t i = 0; i != blank.figures.size(); ++i) {
    const Figure& first = blank.figures[i];
    if (!std::holds_alternative<std::uint64_t>(first.value)) continue;
    Tally tally{std::string{binder.key} + '.' + first.key,
                std::string{binder.title} + ": " + first.key + '.',
                std::ranges::count(levels, first.key) == 0,
                {}};
    for (const Sheet& sheet : binder.sheets) {
      Labels labels;
      if (!sheet.experiment.empty()) labels.emplace("experiment", sheet.experiment);
      if (!sheet.subject.empty()) labels.emplace(sheet.subject_key, sheet.subject);
      tally.points.push_back(point(std::move(labels), std::get<std::uint64_t>(sheet.figures[i].value)));
    }
    tallies.push_back(std::move(tally));
  }
}

}  // namespace

std::vector<Tally> tallies_of(const Reading& reading) {
  const Metrics& metrics = *reading.metrics;
  std::uint64_t nonfinite = 0;
  for (const SeriesMetric& series : metrics.series) nonfinite += series.nonfinite;
  std::vector<Tally> tallies{
      counter("events.emitted", "Events that the program emitted.", reading.counts.emitted),
      counter("events.delivered", "Events that reached analysis.", reading.counts.delivered),
      counter("events.dropped", "Events that found no room in a ring.", reading.counts.dropped),
      counter("events.unrecorded", "Events that the recording lacks.", reading.counts.unrecorded),
      counters("events", "Events that reached analysis, by name.", "event", metrics.events),
      counter("nonfinite_samples", "Samples that were NaN or infinite.", nonfinite),
      counters("backend_lost", "Anomalies, samples or data points that a backend left out.", "backend",
               reading.lost),
      {"consumer_stuck",
       "1 if a handler holds the consumer, and series are stale.",
       false,
       {point({}, reading.is_fresh ? 0 : 1)}},
      count_anomalies(metrics.anomalies),
      time_anomalies(metrics.summaries.anomalies)};
  Snapshot one_of_each;
  for_each_summary_list([&](auto list) { (one_of_each.*list).emplace_back(); });
  const std::vector<Binder> blanks = binders_of(one_of_each);
  for (auto blank = blanks.begin(); const Binder& binder : binders_of(metrics.summaries))
    add_summaries(binder, blank++->sheets.front(), tallies);
  return tallies;
}

}  // namespace ringtap::exporters
