// The page is drawn by page.js, from one JSON object. Users' text reaches it only as that object's strings.
#include "render/html/page.hpp"

#include <algorithm>

#include <boost/algorithm/string/replace.hpp>

#include "core/format.hpp"
#include "core/text.hpp"
#include "explain/explain.hpp"
#include "pipeline/metrics.hpp"
#include "render/comparison.hpp"
#include "render/figures.hpp"
#include "render/html/charts.hpp"
#include "render/html/close_ups.hpp"

namespace ringtap::render {
namespace {

using core::printable;

// Of each list, shared among the runs. `ringtap analyze --json` has the rest.
constexpr std::size_t most_anomalies = 400;
constexpr std::size_t most_with_close_ups = 16;  // anomalies, at up to 25 kB each
constexpr std::size_t most_series = 1000;
constexpr std::size_t most_patterns = 48;
constexpr std::size_t most_summaries = 48;  // of each kind
constexpr std::size_t most_stages = 100;    // of each summary
constexpr std::size_t most_reasons = 8;     // likewise
constexpr std::size_t most_notes = 160;
constexpr std::size_t most_compared_runs = 200;
constexpr std::size_t most_compared_columns = 12;  // of settings, and of series
constexpr std::size_t longest_text = 500;          // bytes

std::string shown(std::string_view text) { return core::shorten(printable(text), longest_text); }

// {"items": [...], "more": 0}
template <class Items, class Describe>
Json list_of(const Items& items, std::size_t most, Describe describe) {
  Json listed = Json::array();
  for (const auto& item : std::span{items}.first(std::min(items.size(), most)))
    listed.push_back(describe(item));
  return {{"items", listed}, {"more", items.size() - listed.size()}};
}

// Statistics are a row of a table, and the rest is text. What is absent or empty is null.
Json json_of(const Figure& figure) {
  const Overloaded convert{
      [&](const Statistics& all) {
        Json row = Json::array();
        for (const double each : {all.mean, all.p50, all.p95, all.p99, all.p999, all.max})
          row.push_back(figure.format(each));
        return all.count != 0 ? row : Json();
      },
      [&](double value) {
        return figure.style == Figure::Style::time ? Json(value) : Json(figure.format(value));
      },
      [](std::uint64_t count) { return Json(core::format_count(count)); },
      [](std::int64_t number) { return Json(std::to_string(number)); },
      [](bool flag) { return Json(flag ? "yes" : "no"); },
      [](const std::string& text) { return text.empty() ? Json() : Json(shown(text)); },
      [](std::monostate) { return Json(); }};
  return std::visit(convert, figure.value);
}

Json json_of(const Figures& figures) {
  Json json = Json::object();
  for (const Figure& figure : figures) json[figure.key] = json_of(figure);
  return json;
}

Json summaries_of(const Snapshot& snapshot, std::size_t runs) {
  const auto describe = [](const Figures& figures) { return json_of(figures); };
  Json groups = Json::array();
  for (const SummaryGroup& group : summary_groups(snapshot)) {
    Json& listed = groups.emplace_back(
        list_of(group.summaries, most_summaries / runs, [&](const SummaryFigures& summary) {
          return Json{{"subject", shown(summary.subject)},
                      {"experiment", shown(summary.experiment)},
                      {"figures", json_of(summary.figures)},
                      {"stages", list_of(summary.list("stages"), most_stages, describe)},
                      {"reasons", list_of(summary.list("failure_reasons"), most_reasons, describe)}};
        }));
    listed["title"] = group.title;
  }
  return groups;
}

Json anomalies_of(std::span<const Run> runs, std::size_t run, const Charts& charts) {
  const Snapshot& snapshot = runs[run].snapshot;
  const std::vector<const Anomaly*> worst = explain::worst_first(snapshot.anomalies);
  std::array<std::uint64_t, pipeline::severities> counts{};
  for (const Anomaly* anomaly : worst) ++counts[static_cast<std::size_t>(anomaly->severity)];
  std::size_t close_ups_left = most_with_close_ups / runs.size();
  Json list = list_of(worst, most_anomalies / runs.size(), [&](const Anomaly* anomaly) {
    Json evidence = Json::array();
    for (const Evidence& each : anomaly->evidence)
      evidence.push_back(
          {{"kind", to_string(each.kind)}, {"text", core::shorten(each.text, longest_text / 2)}});
    Json close_ups = close_ups_left != 0 ? close_ups_of(runs[run], *anomaly) : Json::array();
    if (!close_ups.empty()) --close_ups_left;
    return Json{{"id", id_of(runs, run, *anomaly)},
                {"severity", to_string(anomaly->severity)},
                {"kind", to_string(anomaly->kind)},
                {"message", core::shorten(anomaly->message, 2 * longest_text)},
                {"evidence", std::move(evidence)},
                {"extent", extent_of(*anomaly)},
                {"close_ups", std::move(close_ups)},
                {"chart", or_null(charts.find(anomaly->series, anomaly->labels))}};
  });
  list["more"] = list["more"].get<std::uint64_t>() + snapshot.earlier_anomalies;
  list["by_severity"] = counts;
  return list;
}

Json json_of(const SeriesSummary& series, const Charts& charts) {
  std::vector<std::string> cells = series_cells(series, "–");
  const std::string lately = cells.back();
  cells.pop_back();
  return {{"name", shown(core::display_name(series.name, series.labels))},
          {"cells", cells},
          {"lately", lately},
          {"chart", or_null(charts.find(series.name, series.labels))}};
}

Json json_of(std::span<const Run> runs, std::size_t run, const Charts& charts) {
  const Snapshot& snapshot = runs[run].snapshot;
  std::vector<Pattern> patterns = snapshot.patterns;
  std::erase_if(patterns,
                [](const Pattern& each) { return each.type == PatternType::anomaly; });  // listed already
  const auto describe_pattern = [&](const Pattern& pattern) {
    return Json{{"type", to_string(pattern.type)},
                {"message", core::shorten(pattern.message, longest_text)},
                {"chart", or_null(charts.find(pattern.series, pattern.labels))}};
  };
  return {{"name", shown(runs[run].name)},
          {"emitted", snapshot.events.emitted},
          {"dropped", snapshot.events.dropped},
          {"processes", runs[run].snapshot.processes.size()},
          {"unjudged", std::ranges::count_if(snapshot.series, &SeriesSummary::is_too_short)},
          {"anomalies", anomalies_of(runs, run, charts)},
          {"summaries", summaries_of(snapshot, runs.size())},
          {"patterns", list_of(patterns, most_patterns / runs.size(), describe_pattern)},
          {"series", list_of(snapshot.series, most_series / runs.size(),
                             [&](const SeriesSummary& series) { return json_of(series, charts); })},
          {"notes", list_of(runs[run].snapshot.notes, most_notes / runs.size(), shown)}};
}

}  // namespace

void write_page(std::span<Run> runs, std::ostream& out) {
  Charts charts{runs};
  Json data{{"runs", Json::array()}, {"charts_left_out", charts.left_out()}};
  for (std::size_t run = 0; run != runs.size(); ++run) data["runs"].push_back(json_of(runs, run, charts));
  Comparison comparison;
  for (const Run& run : runs) comparison.add(run.name, run.snapshot);
  std::vector<Cells> rows = comparison.table(most_compared_columns);
  rows.resize(comparison.size() > 1 ? std::min(rows.size(), most_compared_runs + 1) : 0);
  data["comparison"] = {{"rows", rows},
                        {"more", comparison.size() - std::min(comparison.size(), most_compared_runs)}};
  data["parts"] = charts.parts();
  data["charts"] = charts.json();  // last, as it thins the traces
  // With no "<" in it, no text can end its element. In JSON that character occurs only in strings.
  out << page_before_data << boost::replace_all_copy(text_of(data), "<", "\\u003c") << page_after_data;
}

}  // namespace ringtap::render
