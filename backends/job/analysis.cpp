#include "job/analysis.hpp"

#include <algorithm>

#include "analysis/limit_matching.hpp"
#include "analysis/rules.hpp"
#include "analysis/series_names.hpp"
#include "analysis/settings.hpp"
#include "config/options.hpp"
#include "explain/request_log.hpp"
#include "job/event_reader.hpp"
#include "job/paths.hpp"
#include "job/period.hpp"
#include "opmodel/rows.hpp"
#include "sinks/sample_queue.hpp"
#include "sinks/told_anomalies.hpp"

namespace ringtap {
namespace {

void connect(Sink& sink, pipeline::Pipeline& pipeline, const job::Period& period) {
  if (sink.options().samples_per_second > 0) {
    pipeline.tap_samples([&sink, period, known = std::map<analysis::SeriesIndex, SeriesInfo>{}](
                             const analysis::Batch& batch) mutable {
      if (!known.contains(batch.index)) known.emplace(batch.index, sinks::info_of(batch));
      const SeriesInfo& series = known.at(batch.index);
      for (std::uint64_t row = batch.first_row(); const analysis::Sample& sample : batch.samples) {
        if (period.covers(sample.known_time().value_or(Time{})))
          sink.on_sample(sinks::sample_of(series, sample, row));
        ++row;
      }
    });
  }
  const auto told = std::make_shared<sinks::ToldAnomalies>();
  pipeline.tap_anomalies([&sink, period, told](const Anomaly& anomaly) {
    if (!sink.options().anomalies || anomaly.severity < sink.options().anomalies ||
        !period.overlaps(anomaly, Time::min()))
      return;
    sink.on_anomaly(anomaly);
    told->add(anomaly);
  });
  pipeline.tap_recoveries([&sink, told](const Anomaly& anomaly) {
    if (told->take(anomaly)) sink.on_recovery(anomaly);
  });
}

void note_unmatched(const AnalyzeOptions& options, Snapshot& snapshot) {
  const analysis::RunNames names = analysis::names_in(snapshot);
  std::vector<std::string> watched = names.series;
  for (const explain::Outcome outcome : {explain::Outcome::failed, explain::Outcome::cancelled}) {
    if (!names.models.empty()) watched.push_back(explain::series_of(outcome));
  }
  for (const SeriesRule& rule : options.rules) {
    const auto matches = [&](const std::string& name) { return analysis::covers(rule.series, name); };
    if (std::ranges::none_of(watched, matches))
      snapshot.notes.push_back("the rule for " + core::quote(rule.series) + " matches no series");
  }
  for (const Limit& limit : options.limits) {
    if (const auto unmatched = analysis::unmatched(limit, names))
      snapshot.notes.push_back(unmatched->sentence);
  }
}

Snapshot analyze_path(const std::string& path, AnalyzeOptions options) {
  const job::Source source{path, options.last.has_value()};
  const ReadOptions period{{},           options.since,        options.until,
                           options.last, options.decimal_mark, options.progress};
  options.since = job::anchored(period, source).since;
  if (source.recording) return job::analyze_recording(*source.recording, options, job::operators_in(options));
  job::UserFile file{source.path, [&](std::uint64_t done, std::uint64_t total) {
                       if (options.progress) options.progress({done, total, "bytes"});
                     }};
  return file.has_event_lines() ? job::analyze_lines(std::move(file), options, job::operators_in(options))
                                : job::analyze_table(std::move(file), options);
}

}  // namespace

std::unique_ptr<pipeline::Pipeline> job::make_pipeline(const core::Catalogue& catalogue,
                                                       const Properties& process,
                                                       const AnalyzeOptions& options,
                                                       const domains::OperatorSource& operators) {
  Options own = config::analysis_options(process);
  own.rules.insert(own.rules.end(), options.rules.begin(), options.rules.end());
  for (const Limit& limit : options.limits) {  // the run may have had the same environment
    const auto is_same = [&](const Limit& each) { return analysis::spell(each) == analysis::spell(limit); };
    if (std::ranges::none_of(own.limits, is_same)) own.limits.push_back(limit);
  }
  if (!process.contains(config::key::id) && !process.contains("stall_floor_ms"))  // another program's
    own.stall_floor = Options::defaults().stall_floor;
  own.window = options.window.value_or(own.window);
  auto pipeline =
      std::make_unique<pipeline::Pipeline>(catalogue, config::resolve(own), simd::kernels(), operators);
  pipeline->keep_anomalies(most_anomalies);
  if (process.contains(config::key::rank)) pipeline->mark_as_rank();
  if (options.sink != nullptr) {
    options.sink->open(process);
    connect(*options.sink, *pipeline, {options.since, options.until});
  }
  return pipeline;
}

domains::OperatorSource job::read_operator_table(const std::string& path,
                                                 std::optional<char> decimal_mark) try {
  if (path.empty()) return nullptr;
  return std::make_shared<op::Table>(opmodel::read_measurements(path, decimal_mark));
} catch (const std::runtime_error& error) {
  throw std::invalid_argument{"ringtap: " + core::printable(path) + ": " + error.what()};
}

std::optional<domains::OperatorSource> job::operators_in(const AnalyzeOptions& options) {
  const domains::OperatorSource table = read_operator_table(options.operator_table, options.decimal_mark);
  return table ? std::optional{table} : std::nullopt;
}

AnalyzeOptions job::with_environment(AnalyzeOptions options) {
  check_decimal_mark(options.decimal_mark);
  simd::kernels();  // refuses a bad RINGTAP_SIMD
  const Options resolved = config::resolve({.rules = options.rules, .limits = options.limits});
  options.rules = resolved.rules;
  options.limits = resolved.limits;
  if (!options.window && !core::variable("RINGTAP_WINDOW").empty()) options.window = resolved.window;
  if (options.operator_table.empty()) options.operator_table = resolved.operator_table;
  return options;
}

inline namespace RINGTAP_ABI {

Snapshot analyze(const std::string& path, const AnalyzeOptions& options) {
  const AnalyzeOptions own = job::with_environment(options);
  Snapshot snapshot = job::naming(path, [&] { return analyze_path(path, own); });
  if ((own.since || own.until || own.last) && snapshot.events.delivered == 0)
    snapshot.notes.emplace_back("it has no event in the time that was asked for");
  if (snapshot.config.contains(analysis::overhead_setting)) {
    snapshot.notes.emplace_back("it ran under `ringtap overhead`, which left out half of its events");
    snapshot.has_gaps = true;
  }
  if (own.sink != nullptr) {
    own.sink->flush();
    own.sink->close();
  }
  note_unmatched(own, snapshot);
  return snapshot;
}

}  // namespace RINGTAP_ABI
}  // namespace ringtap
