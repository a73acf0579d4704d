#include "render/metric_families.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>

#include "core/diagnostics.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "domains/builtin.hpp"
#include "render/figures.hpp"

namespace ringtap::render {
namespace {

using Kind = MetricFamily::Kind;

// Whole numbers of the summaries that can also fall, as a rollback undoes steps.
constexpr std::array<std::string_view, 4> levels{"in_flight", "models_cached", "steps", "checkpoints"};

MetricFamily::Point point(Labels labels, std::uint64_t count) {
  return {std::move(labels), static_cast<double>(count)};
}

MetricFamily counter(const char* name, const char* help, std::uint64_t count) {
  return {name, help, Kind::counter, {point({}, count)}};
}

MetricFamily counters(const char* name, const char* help, const char* label,
                      const std::map<std::string, std::uint64_t>& counts) {
  MetricFamily family{name, help, Kind::counter, {}};
  for (const auto& [value, count] : counts) family.points.push_back(point({{label, value}}, count));
  return family;
}

Labels labels_of(AnomalyKind kind, Severity severity) {
  return {{"kind", std::string{to_string(kind)}}, {"severity", std::string{to_string(severity)}}};
}

MetricFamily count_anomalies(const pipeline::AnomalyCounts& counts) {
  MetricFamily family{"anomalies", "Anomalies raised.", Kind::counter, {}};
  for (std::size_t kind = 0; kind != pipeline::anomaly_kinds; ++kind) {
    if (static_cast<AnomalyKind>(kind) == AnomalyKind::straggler) continue;  // never found live
    for (std::size_t severity = 0; severity != pipeline::severities; ++severity) {
      family.points.push_back(
          point(labels_of(static_cast<AnomalyKind>(kind), static_cast<Severity>(severity)),
                counts[kind][severity]));
    }
  }
  return family;
}

// Unlike a counter's increase, it also tells of an anomaly that came before the first scrape.
MetricFamily time_anomalies(const std::vector<Anomaly>& recent) {
  std::map<Labels, double> latest;
  for (const Anomaly& anomaly : recent) {
    Labels labels = labels_of(anomaly.kind, anomaly.severity);
    labels.emplace("series", core::display_name(anomaly.series, anomaly.labels));
    latest[labels] = core::seconds_of(anomaly.time.value_or(Time{}));
  }
  MetricFamily family{
      "last_anomaly_timestamp_seconds", "When a series last had such an anomaly.", Kind::peak, {}};
  for (const auto& [labels, time] : latest) family.points.push_back({labels, time});
  return family;
}

// Each model has "(other)" from the start, so that a dashboard shows a zero until something fails.
MetricFamily count_failure_reasons(const std::vector<InferenceSummary>& models) {
  constexpr std::size_t longest_reason = 120;  // bytes: a label stays readable, and within scrapers' limits
  MetricFamily family{failure_reasons_family, "Inference: failures, by reason.", Kind::counter, {}};
  for (const InferenceSummary& model : models) {
    std::map<std::string, std::uint64_t> counts{{other_reasons, 0}};
    for (const auto& [reason, count] : model.failure_reasons)
      counts[reason.empty() ? other_reasons : core::shorten(core::printable(reason), longest_reason)] +=
          count;
    for (const auto& [reason, count] : counts) {
      Labels labels{{"reason", reason}};
      if (!model.experiment.empty()) labels.emplace("experiment", model.experiment);
      if (!model.model.empty()) labels.emplace("model", model.model);
      family.points.push_back(point(std::move(labels), count));
    }
  }
  return family;
}

// The summaries of a group all have the same figures. Those of a blank one reserve their names, which a
// series could otherwise have until the first summary came.
void add_summaries(const SummaryGroup& group, const SummaryFigures& blank,
                   std::vector<MetricFamily>& families) {
  for (std::size_t i = 0; i != blank.figures.size(); ++i) {
    const Figure& first = blank.figures[i];
    if (!std::holds_alternative<std::uint64_t>(first.value)) continue;
    MetricFamily family{std::string{group.key} + '.' + first.key,
                        std::string{group.title} + ": " + first.key + '.',
                        std::ranges::count(levels, first.key) == 0 ? Kind::counter : Kind::level,
                        {}};
    for (const SummaryFigures& summary : group.summaries) {
      Labels labels;
      if (!summary.experiment.empty()) labels.emplace("experiment", summary.experiment);
      if (!summary.subject.empty()) labels.emplace(summary.subject_key, summary.subject);
      family.points.push_back(point(std::move(labels), std::get<std::uint64_t>(summary.figures[i].value)));
    }
    families.push_back(std::move(family));
  }
}

void warn_of_falling_counts(const std::vector<pipeline::SeriesMetric>& all) {
  static std::atomic<bool> has_warned{false};
  for (const pipeline::SeriesMetric& series : all) {
    if (series.is_increment && !series.is_counter() && !has_warned.exchange(true))
      core::warn(
          core::printable(series.key->name) +
          " has a negative amount, so it is not exported as a counter; use RINGTAP_VALUE for what can fall");
  }
}

}  // namespace

double steady_sum(const pipeline::SeriesMetric& series) {
  constexpr int digits_kept = 12;
  // Between these, so few digits would lose a count's units, which are still well above the rounding error.
  constexpr double first_whole = 1e12, last_whole = 1e14;
  double sum = series.sum();
  if (sum >= first_whole && sum <= last_whole) return std::round(sum);
  std::array<char, 32> text;
  const char* const end =
      std::to_chars(text.begin(), text.end(), sum, std::chars_format::general, digits_kept).ptr;
  std::from_chars(text.begin(), end, sum);
  return sum;
}

std::vector<MetricFamily> metric_families(const pipeline::Reading& reading) {
  const pipeline::Metrics& metrics = *reading.metrics;
  std::uint64_t nonfinite = 0;
  for (const pipeline::SeriesMetric& series : metrics.series) nonfinite += series.nonfinite;
  std::vector<MetricFamily> families{
      counter("events.emitted", "Events that the program emitted.", reading.counts.emitted),
      counter("events.delivered", "Events that reached analysis.", reading.counts.delivered),
      counter("events.dropped", "Events that found no room in a ring.", reading.counts.dropped),
      counter("events.unrecorded", "Events that the recording lacks.", reading.counts.unrecorded),
      counters("events", "Events that reached analysis, by name.", "event", metrics.events),
      counter("nonfinite_samples", "Samples that were NaN or infinite.", nonfinite),
      counters("backend_lost", "Anomalies, samples or data points that a backend left out.", "backend",
               reading.lost),
      {"consumer_stuck",
       "Processes in which a handler holds the consumer, so that their series are stale.",
       Kind::level,
       {point({}, reading.is_fresh ? 0 : 1)}},
      count_anomalies(metrics.anomalies),
      time_anomalies(metrics.summaries.anomalies),
      count_failure_reasons(metrics.summaries.inference)};
  Snapshot one_of_each;
  domains::for_each_summary_list([&](auto list) { (one_of_each.*list).emplace_back(); });
  const std::vector<SummaryGroup> blanks = summary_groups(one_of_each);
  for (auto blank = blanks.begin(); const SummaryGroup& group : summary_groups(metrics.summaries))
    add_summaries(group, blank++->summaries.front(), families);
  return families;
}

MetricSet metric_set(const pipeline::Reading& reading, std::string_view rank) {
  MetricSet set{metric_families(reading), reading.metrics->series, reading.metrics->exemplars};
  warn_of_falling_counts(set.series);
  if (rank.empty()) return set;
  for (MetricFamily& family : set.families) {
    for (MetricFamily::Point& each : family.points) each.labels.emplace("rank", rank);
  }
  for (pipeline::SeriesMetric& series : set.series) {
    auto key = std::make_shared<core::SeriesKey>(*series.key);
    key->labels.emplace("rank", rank);
    series.key = std::move(key);
  }
  for (analysis::Exemplar& exemplar : set.exemplars) exemplar.series.labels.emplace("rank", rank);
  return set;
}

ExemplarsBySeries exemplars_by_series(const MetricSet& metrics) {
  ExemplarsBySeries found;
  for (const analysis::Exemplar& exemplar : metrics.exemplars) found[exemplar.series].push_back(&exemplar);
  for (auto& [key, exemplars] : found) std::ranges::stable_sort(exemplars, {}, &analysis::Exemplar::time);
  return found;
}

}  // namespace ringtap::render
