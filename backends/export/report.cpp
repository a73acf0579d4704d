// A snapshot as a report for people: what went wrong first, then what is known.
#include <ringtap/snapshot.hpp>

#include <algorithm>
#include <cmath>

#include "core/catalogue.hpp"
#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap {
namespace {

using core::count_of;
using core::format_count;
using core::format_number;

// Of each list. A report is for reading, and the snapshot has the rest.
constexpr std::size_t most_anomalies = 20;
constexpr std::size_t most_runs = 20;
constexpr std::size_t most_series = 100;
constexpr std::size_t most_patterns = 10;

using Row = std::vector<std::string>;

// `alignment` has '<' or '>' for each column.
std::string table(const std::vector<Row>& rows, std::string_view alignment) {
  const auto width_of = [](const std::string& cell) {  // in UTF-8 characters
    return static_cast<std::size_t>(
        std::count_if(cell.begin(), cell.end(), [](char c) { return (c & 0xc0) != 0x80; }));
  };
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i != row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string out;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i != row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      out += "  " + (alignment[i] == '<' ? row[i] + padding : padding + row[i]);
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  }
  return out;
}

std::string and_more(std::uint64_t all, std::size_t shown) {
  return all > shown ? "  ... and " + format_count(all - shown) + " more\n" : "";
}

std::string anomalies_section(const Snapshot& snapshot) {
  const std::uint64_t all = snapshot.anomalies.size() + snapshot.earlier_anomalies;
  if (all == 0) return "No anomalies.\n";
  std::vector<const Anomaly*> worst;
  worst.reserve(snapshot.anomalies.size());
  for (const Anomaly& anomaly : snapshot.anomalies) worst.push_back(&anomaly);
  std::stable_sort(worst.begin(), worst.end(),
                   [](const Anomaly* a, const Anomaly* b) { return a->severity > b->severity; });
  worst.resize(std::min(worst.size(), most_anomalies));
  std::vector<Row> rows;
  rows.reserve(worst.size());
  for (const Anomaly* anomaly : worst) {
    rows.push_back(
        {std::string{to_string(anomaly->severity)}, std::string{to_string(anomaly->kind)}, anomaly->message});
  }
  return count_of(all, "anomaly", "anomalies, the worst first") + '\n' + table(rows, "<<<") +
         and_more(all, rows.size());
}

std::string training_section(const TrainingSummary& run) {
  std::string out = "\nTraining" + (run.experiment.empty() ? "" : ' ' + core::quote(run.experiment)) + ": ";
  out.append(to_string(run.status))
      .append(run.failure.empty() ? "" : " (" + core::printable(run.failure) + ')');
  out += "\n  " + count_of(run.steps, "step", "steps");
  if (run.highest_epoch) out += " to epoch " + std::to_string(*run.highest_epoch);
  out += ", " + count_of(run.checkpoints, "checkpoint", "checkpoints");
  if (run.rollbacks != 0) out += ", " + count_of(run.rollbacks, "rollback", "rollbacks");
  if (run.steps_per_second > 0) out += ", " + format_number(run.steps_per_second) + " steps/s";
  if (run.tokens_per_second > 0) out += ", " + format_number(run.tokens_per_second) + " tokens/s";
  if (run.final_loss) out += "\n  final loss " + format_number(*run.final_loss);
  if (run.best_loss && run.best_step) {
    out += (run.final_loss ? ", best " : "\n  best loss ") + format_number(*run.best_loss) + " at step " +
           std::to_string(*run.best_step);
  }
  return out + '\n';
}

std::string series_section(const std::vector<SeriesSummary>& all) {
  if (all.empty()) return "";
  const bool any_nonfinite =
      std::any_of(all.begin(), all.end(), [](const auto& series) { return series.nonfinite != 0; });
  std::vector<Row> rows{{"name", "count", "mean", "stddev", "min", "p50", "p99", "max", "lately",
                         any_nonfinite ? "non-finite" : ""}};
  for (const SeriesSummary& series : std::span{all}.first(std::min(all.size(), most_series))) {
    const Statistics& total = series.total;
    Row& row =
        rows.emplace_back(Row{core::display_name(series.name, series.labels), format_count(total.count)});
    for (const double value : {total.mean, total.stddev, total.min, total.p50, total.p99, total.max}) {
      row.push_back(std::isfinite(value) ? core::format_value(value, series.unit) : "-");
    }
    row.emplace_back(total.count > 1 ? to_string(series.direction) : "-");
    if (series.nonfinite != 0) row.push_back(format_count(series.nonfinite));
  }
  return "\nSeries\n" + table(rows, "<>>>>>>><>") + and_more(all.size(), most_series);
}

std::string patterns_section(const std::vector<Pattern>& all) {
  if (all.empty()) return "";
  const auto percent = [](double share) { return format_number(std::round(share * 1000) / 10) + '%'; };
  std::vector<Row> rows;
  for (const Pattern& pattern : std::span{all}.first(std::min(all.size(), most_patterns))) {
    rows.push_back({std::string{to_string(pattern.type)}, core::display_name(pattern.series, pattern.labels),
                    std::string{to_string(pattern.direction)} + ", by " +
                        format_number(std::round(pattern.magnitude * 1000) / 1000) + " times its mean level",
                    "confidence " + percent(pattern.confidence)});
  }
  return "\nPatterns in the latest samples\n" + table(rows, "<<<<") + and_more(all.size(), most_patterns);
}

}  // namespace

inline namespace RINGTAP_ABI {

std::string to_string(const Snapshot& snapshot) {
  std::string out = anomalies_section(snapshot);
  for (const TrainingSummary& run :
       std::span{snapshot.training}.first(std::min(snapshot.training.size(), most_runs)))
    out += training_section(run);
  out += and_more(snapshot.training.size(), most_runs);
  out += series_section(snapshot.series) + patterns_section(snapshot.patterns);
  const Counts& events = snapshot.events;
  return out + "\nEvents: " + format_count(events.emitted) + " emitted, " + format_count(events.delivered) +
         " delivered, " + format_count(events.dropped) + " dropped" +
         (events.unrecorded != 0 ? "; " + format_count(events.unrecorded) + " not recorded\n" : "\n");
}

}  // namespace RINGTAP_ABI
}  // namespace ringtap
