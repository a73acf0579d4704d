#include "render/html/close_ups.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "render/html/charts.hpp"

namespace ringtap::render {
namespace {

constexpr std::size_t most_causes = 3;
constexpr std::size_t most_close_lines = 4;   // processes with no rank can share a series
constexpr std::size_t close_stretches = 160;  // of a chart: a few pixels each

// Where a sample or an anomaly is in its run: by time if it has one, else by step, else by row.
class Ruler {
 public:
  Ruler(const Run& run, const Anomaly& anomaly)
      : member_{anomaly.time   ? &Point::time
                : anomaly.step ? &Point::step
                               : nullptr},
        start_{run.traces.first_time().value_or(0)} {}

  const char* axis() const noexcept {
    return member_ == nullptr ? "sample" : member_ == &Point::step ? "step" : "time";
  }

  double at(Time time) const { return seconds_since(start_, time.time_since_epoch().count()); }

  double at(const Anomaly& anomaly) const {
    return anomaly.time   ? at(*anomaly.time)
           : anomaly.step ? static_cast<double>(*anomaly.step)
                          : static_cast<double>(anomaly.row);
  }

  std::optional<double> at(const Point& point) const {
    if (member_ == nullptr) return static_cast<double>(point.row);
    if (point.*member_ == analysis::unknown) return std::nullopt;
    return member_ == &Point::time ? seconds_since(start_, point.time) : static_cast<double>(point.step);
  }

 private:
  std::int64_t Point::*member_;
  std::int64_t start_;
};

bool names_a_series(const Evidence& evidence) noexcept {
  return evidence.kind == EvidenceKind::series || evidence.kind == EvidenceKind::scope;
}

struct CloseUp {
  core::SeriesKey key;
  std::string unit{};
  std::vector<std::pair<std::string, std::vector<std::pair<double, double>>>> lines{};  // by process
};

// Of the anomaly's own rank. A merged report has added the rank to the labels of anomalies.
CloseUp find_lines(const Run& run, const Anomaly& anomaly, const Ruler& ruler, core::SeriesKey key) {
  const auto rank = anomaly.labels.find("rank");
  CloseUp chart{std::move(key)};
  Labels unranked = chart.key.labels;
  unranked.erase("rank");
  for (const Trace& trace : run.traces.all) {
    const bool is_its = trace.rank.empty() ? trace.key.labels == chart.key.labels
                                           : rank != anomaly.labels.end() && trace.rank == rank->second &&
                                                 trace.key.labels == unranked;
    if (trace.key.name != chart.key.name || !is_its) continue;
    chart.unit = trace.unit;
    auto& points = chart.lines.emplace_back().second;
    chart.lines.back().first = trace.process;
    for (const Point& point : trace.points()) {
      if (const auto x = ruler.at(point); x && std::isfinite(point.value))
        points.emplace_back(*x, point.value);
    }
    std::ranges::stable_sort(points, {}, [](const auto& each) { return each.first; });
    if (points.empty()) chart.lines.pop_back();
  }
  return chart;
}

// The lowest and the highest of each stretch that has any.
Json line_within(const std::vector<std::pair<double, double>>& points, Range window, std::size_t stretches) {
  const auto stretch_of = [&](double x) {
    return std::floor((x - window.low) / (window.high - window.low) * static_cast<double>(stretches));
  };
  Json xs = Json::array();
  Json ys = Json::array();
  auto first = std::ranges::find_if(points, [&](const auto& each) { return each.first >= window.low; });
  while (first != points.end() && first->first <= window.high) {
    const auto end = std::find_if(first + 1, points.end(), [&](const auto& each) {
      return stretch_of(each.first) != stretch_of(first->first) || each.first > window.high;
    });
    const auto [low, high] =
        std::minmax_element(first, end, [](const auto& a, const auto& b) { return a.second < b.second; });
    for (const auto& point : {std::min(low, high), std::max(low, high)}) {
      xs.push_back(point->first);
      ys.push_back(rounded(point->second, 5));
      if (low == high) break;
    }
    first = end;
  }
  return {{"x", std::move(xs)}, {"y", std::move(ys)}};
}

// The incident, as long again before it to show what was normal, and a little after it.
Range window_around(Range incident, Range run) {
  constexpr double least_share = 0.05;  // of the run, around an incident of one sample
  const double margin = std::max(incident.high - incident.low, least_share * (run.high - run.low));
  return {std::max(run.low, incident.low - margin), std::min(run.high, incident.high + margin / 2)};
}

}  // namespace

Json close_ups_of(const Run& run, const Anomaly& anomaly) {
  const Ruler ruler{run, anomaly};
  const core::SeriesKey own{anomaly.series, anomaly.labels};
  std::vector<CloseUp> charts;
  for (const Evidence& evidence : anomaly.evidence) {
    core::SeriesKey key{evidence.name, evidence.labels};
    if (!names_a_series(evidence) || charts.size() == most_causes || key == own ||
        std::ranges::count(charts, key, &CloseUp::key) != 0)
      continue;
    if (CloseUp chart = find_lines(run, anomaly, ruler, std::move(key)); !chart.lines.empty())
      charts.push_back(std::move(chart));
  }
  Json all = Json::array();
  if (std::ranges::none_of(anomaly.evidence, names_a_series)) return all;
  charts.insert(charts.begin(), find_lines(run, anomaly, ruler, own));

  const double raised = ruler.at(anomaly);
  Range whole{raised, raised};
  for (const CloseUp& chart : charts) {
    for (const auto& [process, points] : chart.lines)
      whole = {std::min(whole.low, points.front().first), std::max(whole.high, points.back().first)};
  }
  const bool lasts = anomaly.time && anomaly.began;
  const Range incident{lasts ? ruler.at(*anomaly.began) : raised, !lasts          ? raised
                                                                  : anomaly.ended ? ruler.at(*anomaly.ended)
                                                                                  : whole.high};
  const Range window = window_around(incident, whole);
  if (!(window.low < window.high)) return all;

  for (const CloseUp& chart : charts) {
    Json lines = Json::array();
    const std::size_t stretches =
        close_stretches / std::clamp<std::size_t>(chart.lines.size(), 1, most_close_lines);
    for (const auto& [process, points] : chart.lines) {
      Json line = line_within(points, window, stretches);
      line["name"] = chart.lines.size() > 1 ? core::printable(process) : "";
      if (!line["x"].empty() && lines.size() != most_close_lines) lines.push_back(std::move(line));
    }
    if (lines.empty()) continue;
    Json mark{{"x", raised}, {"severity", to_string(anomaly.severity)}};
    if (lasts) mark["extent"] = {incident.low, incident.high};
    all.push_back({{"name", core::shorten(core::display_name(chart.key.name, chart.key.labels), 200)},
                   {"unit", core::printable(chart.unit)},
                   {"axis", ruler.axis()},
                   {"is_effect", chart.key == own},
                   {"window", {window.low, window.high}},
                   {"lines", std::move(lines)},
                   {"marks", Json::array({std::move(mark)})}});
  }
  return all;
}

}  // namespace ringtap::render
