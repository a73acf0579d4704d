// A snapshot as a report for people: what went wrong first, then what is known.
#include <ringtap/snapshot.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/catalogue.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "explain/explain.hpp"
#include "render/figures.hpp"
#include "render/reports.hpp"

namespace ringtap::render {
namespace {

using core::count_of;
using core::format_count;
using core::format_number;

// Of each list. A report is for reading, and the snapshot has the rest.
constexpr std::size_t most_anomalies = 20;
constexpr std::size_t most_runs = 20;
constexpr std::size_t most_reasons = 5;  // for which a model's requests failed
constexpr std::size_t most_series = 100;
constexpr std::size_t most_patterns = 5;  // of each type

std::string and_more(std::uint64_t all, std::size_t shown) {
  return all > shown ? "  ... and " + format_count(all - shown) + " more\n" : "";
}

std::string anomalies_section(const Snapshot& snapshot) {
  const std::uint64_t all = snapshot.anomalies.size() + snapshot.earlier_anomalies;
  const auto unjudged =
      static_cast<std::uint64_t>(std::ranges::count_if(snapshot.series, &SeriesSummary::is_too_short));
  if (all == 0)
    return "No anomalies" + (unjudged != 0 ? ", but " + count_of(unjudged, "series is", "series are") +
                                                 " too short to judge.\n"
                                           : ".\n");
  std::vector<const Anomaly*> worst = explain::worst_first(snapshot.anomalies);
  const std::uint64_t distinct = worst.size() + snapshot.earlier_anomalies;
  worst.resize(std::min(worst.size(), most_anomalies));
  std::vector<Cells> rows;
  rows.reserve(worst.size());
  for (const Anomaly* anomaly : worst) {
    rows.push_back(
        {std::string{to_string(anomaly->severity)}, std::string{to_string(anomaly->kind)}, anomaly->message});
    for (const Evidence& evidence : anomaly->evidence) rows.push_back({"", "", "- " + evidence.text});
    if (std::string extent = extent_of(*anomaly); !extent.empty())
      rows.push_back({"", "", std::move(extent)});
  }
  return count_of(distinct, "anomaly", "anomalies, the worst first") + '\n' + in_columns(rows, "<<<") +
         and_more(distinct, worst.size());
}

std::string training_section(const TrainingSummary& run) {
  std::string out = "\nTraining" + (run.experiment.empty() ? "" : ' ' + core::quote(run.experiment)) + ": ";
  out.append(to_string(run.status))
      .append(run.failure.empty() ? "" : " (" + core::printable(run.failure) + ')');
  out += "\n  " + count_of(run.steps, "step", "steps");
  if (run.highest_epoch) out += " to epoch " + std::to_string(*run.highest_epoch);
  out += ", " + count_of(run.checkpoints, "checkpoint", "checkpoints");
  if (run.rollbacks != 0) out += ", " + count_of(run.rollbacks, "rollback", "rollbacks");
  if (run.skipped_steps != 0) out += ", " + format_count(run.skipped_steps) + " skipped";
  if (run.steps_per_second > 0) out += ", " + format_number(run.steps_per_second) + " steps/s";
  if (run.tokens_per_second > 0) out += ", " + format_number(run.tokens_per_second) + " tokens/s";
  if (run.final_loss) out += "\n  final loss " + format_number(*run.final_loss);
  if (run.best_loss && run.best_step) {
    out += (run.final_loss ? ", best " : "\n  best loss ") + format_number(*run.best_loss) + " at step " +
           std::to_string(*run.best_step);
  }
  return out + '\n';
}

// Nothing for a figure that is absent, empty or zero, or is a time.
std::string text_of(const Figure& figure) {
  using Style = Figure::Style;
  std::string name = figure.key;
  std::ranges::replace(name, '_', ' ');
  const auto number = [&](double value) { return figure.format(value); };
  if (const auto* all = std::get_if<Statistics>(&figure.value); all != nullptr && all->count != 0) {
    return name + ": mean " + number(all->mean) + ", p50 " + number(all->p50) + ", p95 " + number(all->p95) +
           ", p99 " + number(all->p99) + ", p99.9 " + number(all->p999) + ", max " + number(all->max);
  }
  if (const auto* count = std::get_if<std::uint64_t>(&figure.value); count != nullptr && *count != 0)
    return name + ' ' + format_count(*count);
  if (const auto* value = std::get_if<double>(&figure.value);
      value != nullptr && *value != 0 && figure.style != Style::time)
    return name + ' ' + number(*value);
  if (const auto* flag = std::get_if<bool>(&figure.value); flag != nullptr && *flag) return name;
  const auto* text = std::get_if<std::string>(&figure.value);
  return text != nullptr ? core::printable(*text) : "";
}

// Statistics get a line each, and the rest fill lines.
std::string lines_of(const Figures& figures) {
  constexpr std::size_t width = 100;
  std::string out;
  std::size_t line_start = 0;
  for (const Figure& figure : figures) {
    const std::string text = text_of(figure);
    if (text.empty()) continue;
    const bool fits = !out.empty() && !std::holds_alternative<Statistics>(figure.value) &&
                      out.size() - line_start + text.size() < width;
    if (!fits) line_start = out.size();
    out.append(fits ? ", " : "\n  ").append(text);
  }
  return out;
}

std::string reasons_lines(std::span<const Figures> reasons) {
  constexpr std::size_t longest = 200;  // bytes
  std::string out;
  for (const Figures& each : reasons.first(std::min(reasons.size(), most_reasons))) {
    const auto& reason = std::get<std::string>(each[0].value);
    out += "  " + format_count(std::get<std::uint64_t>(each[1].value)) + " failed" +
           (reason.empty() ? " with no reason" : ": " + core::printable(core::shorten(reason, longest))) +
           '\n';
  }
  return out + and_more(reasons.size(), most_reasons);
}

std::string summaries_section(const SummaryGroup& group) {
  std::string out;
  for (const SummaryFigures& summary :
       std::span{group.summaries}.first(std::min(group.summaries.size(), most_runs))) {
    out.append("\n")
        .append(group.title)
        .append(summary.subject.empty() ? "" : ' ' + core::quote(summary.subject));
    if (!summary.experiment.empty())
      out.append(summary.subject.empty() ? " " : " in ").append(core::quote(summary.experiment));
    out += lines_of(summary.figures);
    const std::span<const Figures> stages = summary.list("stages");
    for (const Figures& stage : stages.last(std::min(stages.size(), most_runs))) out += lines_of(stage);
    out += '\n' + reasons_lines(summary.list("failure_reasons"));
  }
  return out + and_more(group.summaries.size(), most_runs);
}

// The same width for all, from the series' least mean to its greatest.
std::string sparkline(const std::vector<double>& outline) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::size_t most_bars = 24;
  // Half of each mean, so that no difference overflows.
  std::vector<double> halves(std::min(outline.size(), most_bars));
  for (std::size_t bar = 0; bar != halves.size(); ++bar) {
    const std::size_t first = bar * outline.size() / halves.size();
    const std::size_t end = (bar + 1) * outline.size() / halves.size();
    for (std::size_t i = first; i != end; ++i)
      halves[bar] += outline[i] / static_cast<double>(2 * (end - first));
  }
  if (halves.empty()) return "";
  const auto [low, high] = std::ranges::minmax(halves);
  constexpr double rounding = 1e-12;
  const bool is_flat = !(high - low > rounding * std::abs(high) && std::isfinite(high - low));
  std::string line;
  for (const double half : halves) {
    const double height = is_flat || std::isnan(half) ? 0 : (half - low) / (high - low);
    line += bars[static_cast<std::size_t>(std::lround(height * (bars.size() - 1)))];
  }
  return line;
}

// Those with the worst anomalies first, and otherwise as they appeared.
std::vector<const SeriesSummary*> series_by_severity(const Snapshot& snapshot) {
  std::map<std::pair<std::string_view, Labels>, int> worst;
  for (const Anomaly& anomaly : snapshot.anomalies) {
    int& rank = worst[{anomaly.series, anomaly.labels}];
    rank = std::max(rank, 1 + static_cast<int>(anomaly.severity));
  }
  std::multimap<int, const SeriesSummary*, std::greater<>> ranked;
  for (const SeriesSummary& series : snapshot.series) {
    const auto found = worst.find({series.name, series.labels});
    ranked.emplace(found != worst.end() ? found->second : 0, &series);
  }
  std::vector<const SeriesSummary*> ordered;
  for (auto each = ranked.begin(); each != ranked.end() && ordered.size() != most_series; ++each)
    ordered.push_back(each->second);
  return ordered;
}

std::string series_section(const Snapshot& snapshot) {
  if (snapshot.series.empty()) return "";
  std::vector<Cells> rows{{"name", "whole run", "count", "min", "mean", "p50", "p99", "max", "lately"}};
  for (const SeriesSummary* series : series_by_severity(snapshot)) {
    Cells& row = rows.emplace_back(series_cells(*series, "-"));
    row.insert(row.begin(), {core::display_name(series->name, series->labels), sparkline(series->outline)});
  }
  return "\nSeries\n" + in_columns(rows, "<<>>>>>><") + and_more(snapshot.series.size(), most_series);
}

// Those of the type `anomaly` would only repeat the first section.
std::string patterns_section(const std::vector<Pattern>& all) {
  std::vector<Cells> rows;
  std::size_t count = 0;
  std::map<PatternType, std::size_t> shown;
  for (const Pattern& pattern : all) {
    if (pattern.type == PatternType::anomaly) continue;
    ++count;
    if (++shown[pattern.type] <= most_patterns)
      rows.push_back({std::string{to_string(pattern.type)}, pattern.message});
  }
  return rows.empty()
             ? ""
             : "\nPatterns in the latest samples\n" + in_columns(rows, "<<") + and_more(count, rows.size());
}

}  // namespace

std::string in_columns(const std::vector<Cells>& rows, std::string_view alignment, std::size_t widest) {
  const auto width_of = [&](const std::string& cell) {  // in UTF-8 characters
    const auto characters = std::ranges::count_if(cell, [](char c) { return (c & 0xc0) != 0x80; });
    return std::min(static_cast<std::size_t>(characters), widest);
  };
  std::vector<std::size_t> widths(alignment.size());
  for (const Cells& row : rows) {
    for (std::size_t i = 0; i != row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string out;
  for (const Cells& row : rows) {
    for (std::size_t i = 0; i != row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      out.append("  ").append(alignment[i] == '<' ? row[i] + padding : padding + row[i]);
    }
    out.erase(out.find_last_not_of(' ') + 1) += '\n';
  }
  return out;
}

}  // namespace ringtap::render

namespace ringtap::inline RINGTAP_ABI {

std::string to_string(const Snapshot& snapshot) {
  using namespace render;
  std::string out = anomalies_section(snapshot);
  for (const TrainingSummary& run :
       std::span{snapshot.training}.first(std::min(snapshot.training.size(), most_runs)))
    out += training_section(run);
  out += and_more(snapshot.training.size(), most_runs);
  for (const SummaryGroup& group : summary_groups(snapshot)) {
    if (std::string_view{group.key} != "training") out += summaries_section(group);
  }
  out += series_section(snapshot) + patterns_section(snapshot.patterns);
  const Counts& events = snapshot.events;
  return out + "\nEvents: " + format_count(events.emitted) + " emitted, " + format_count(events.delivered) +
         " delivered, " + format_count(events.dropped) + " dropped" +
         (events.unrecorded != 0 ? "; " + format_count(events.unrecorded) + " not recorded\n" : "\n");
}

}  // namespace ringtap::inline RINGTAP_ABI
