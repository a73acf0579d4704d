#include "render/html/charts.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "analysis/presets.hpp"
#include "core/text.hpp"

namespace ringtap::render {
namespace {

using analysis::part_prefix;
using analysis::unknown;

// A stretch is two points and a mean, of some 22 bytes each, so the lines take 3 MB at most.
constexpr std::size_t stretches_per_page = 44'000;
constexpr std::size_t stretches_of_parts = 400;
constexpr std::size_t most_charts = 100;
constexpr std::size_t most_lines = 16;    // of a chart
constexpr std::size_t most_marks = 2000;  // of a page, the worst

// Those are drawn together, and not one by one.
bool is_part(const Trace& trace) { return trace.key.name.starts_with(part_prefix); }

// Ranks, and the runs of a TensorBoard directory, share a chart.
std::pair<std::string, Labels> chart_key(const std::string& name, Labels labels) {
  labels.erase("rank");
  labels.erase("run");
  return {name, std::move(labels)};
}

std::string label(const Labels& labels, const char* key) {
  const auto found = labels.find(key);
  return found != labels.end() ? found->second : "";
}

// Pairs of a quantile's nines (2 is p99) and its value, ten for each nine, as far as there are samples.
Json quantiles_of(const analysis::Sketch& sketch) {
  constexpr int per_nine = 10;
  const auto count = static_cast<double>(sketch.count());
  Json curve = Json::array();
  for (int i = 0; count != 0 && i <= per_nine * std::log10(count) + 1e-9; ++i) {
    const double nines = static_cast<double>(i) / per_nine;
    const double rank = std::ceil(count * (1 - std::pow(10, -nines)) - 1e-6);
    curve.push_back({nines, rounded(sketch.value_at(static_cast<std::uint64_t>(std::max(rank, 1.0))), 4)});
  }
  return curve;
}

}  // namespace

bool Charts::Line::has(std::size_t its_run, const Anomaly& anomaly) const {
  return run == its_run && trace->rank == label(anomaly.labels, "rank") &&
         label(trace->key.labels, "run") == label(anomaly.labels, "run");
}

Charts::Charts(std::span<Run> runs) : runs_{runs} {
  gather();
  choose();
}

void Charts::gather() {
  for (std::size_t run = 0; run != runs_.size(); ++run) {
    starts_.push_back(runs_[run].traces.first_time().value_or(0));
    for (Trace& trace : runs_[run].traces.all) {
      if (is_part(trace)) continue;
      const auto [place, is_new] =
          places_.try_emplace(chart_key(trace.key.name, trace.key.labels), charts_.size());
      if (is_new) charts_.push_back({{place->first.first, place->first.second}});
      charts_[place->second].lines.push_back({run, &trace});
    }
    for (const Anomaly& anomaly : runs_[run].snapshot.anomalies) {
      const std::optional<std::size_t> place = find(anomaly.series, anomaly.labels);
      if (!place) continue;
      Chart& chart = charts_[*place];
      const int alarm_level = 1 + static_cast<int>(anomaly.severity);
      chart.alarm_level = std::max(chart.alarm_level, alarm_level);
      chart.anomalies.emplace_back(run, &anomaly);
      for (Line& line : chart.lines) {
        if (line.has(run, anomaly)) line.alarm_level = std::max(line.alarm_level, alarm_level);
      }
    }
  }
}

void Charts::choose() {
  const auto keep_worst = [](auto& items, std::size_t most) {
    std::ranges::stable_sort(items, std::greater{}, [](const auto& item) { return item.alarm_level; });
    const std::size_t excess = items.size() - std::min(items.size(), most);
    items.erase(items.end() - static_cast<std::ptrdiff_t>(excess), items.end());
    return excess;
  };
  std::erase_if(charts_, [](const Chart& chart) {  // one number is better read in the table
    return chart.alarm_level == 0 && chart.lines.size() == 1 && chart.lines.front().trace->stretches() == 1;
  });
  left_out_ = keep_worst(charts_, most_charts);
  places_.clear();
  for (Chart& chart : charts_) {
    places_.emplace(std::pair{chart.key.name, chart.key.labels}, places_.size());
    if (chart.lines.size() > most_lines) chart.lines_left_out = keep_worst(chart.lines, most_lines);
  }
}

std::optional<std::size_t> Charts::find(const std::string& name, const Labels& labels) const {
  const auto found = places_.find(chart_key(name, labels));
  return found != places_.end() ? std::optional{found->second} : std::nullopt;
}

// Short lines leave their share to the long ones.
Json Charts::json() {
  std::vector<std::size_t> lengths;
  for (const Chart& chart : charts_) {
    for (const Line& line : chart.lines) lengths.push_back(line.trace->stretches());
  }
  std::ranges::sort(lengths);
  std::size_t left = stretches_per_page;
  std::size_t share = left;
  for (std::size_t i = 0; i != lengths.size() && lengths[i] <= (share = left / (lengths.size() - i)); ++i)
    left -= lengths[i];

  Json all = Json::array();
  for (Chart& chart : charts_) all.push_back(json_of(chart, share));
  return all;
}

// Steps, if they tell the samples apart at all well; the first few may have come before any step.
Charts::Axis Charts::axis_of(const std::vector<Point>& points) {
  const auto lacking = static_cast<std::size_t>(std::ranges::count(points, unknown, &Point::step));
  const auto first = std::ranges::find_if(points, [](const Point& point) { return point.step != unknown; });
  const bool has_steps = 10 * lacking < points.size() &&
                         (points.size() == 1 || std::any_of(first, points.end(), [&](const Point& point) {
                            return point.step > first->step;
                          }));
  if (has_steps) return Axis::step;
  constexpr double shortest_seconds = 1e-3;
  const bool has_times = std::ranges::count(points, unknown, &Point::time) == 0 &&
                         std::abs(seconds_since(points.front().time, points.back().time)) >= shortest_seconds;
  return has_times ? Axis::time : Axis::row;
}

Json Charts::coordinates_of(const std::vector<Point>& points, Axis axis, std::size_t run) const {
  Json xs = Json::array();
  Json ys = Json::array();
  for (const Point& point : points) {
    if (axis == Axis::step && point.step == unknown) continue;
    xs.push_back(axis == Axis::step   ? Json(point.step)
                 : axis == Axis::time ? Json(seconds_since(starts_[run], point.time))
                                      : Json(point.row));
    ys.push_back(rounded(point.value, 6));
  }
  return {{"x", std::move(xs)}, {"y", std::move(ys)}};
}

// The parts of one process have the same rows, so their stretches match.
Json Charts::parts() const {
  Json all = Json::array();
  for (std::size_t run = 0; run != runs_.size(); ++run) {
    std::map<std::pair<std::string, Labels>, Json> stacks;  // by process
    for (const Trace& whole : runs_[run].traces.all) {
      const std::pair owner{whole.process, whole.key.labels};
      if (!is_part(whole) || (stacks.size() >= most_lines / runs_.size() && !stacks.contains(owner)))
        continue;
      Trace trace = whole;
      trace.thin_to(stretches_of_parts);
      const std::vector<Point> means = trace.means();
      if (means.empty()) continue;
      const Axis axis = axis_of(means);
      Json& stack = stacks[owner];
      stack["name"] = core::display_name("a step's parts", trace.key.labels) +
                      (trace.rank.empty() ? "" : ", " + core::printable(trace.process)) +
                      (runs_.size() > 1 ? ", " + core::printable(runs_[run].name) : "");
      stack["axis"] = name_of(axis);
      stack["lines"].push_back(coordinates_of(means, axis, run));
      stack["lines"].back()["name"] = core::printable(trace.key.name.substr(part_prefix.size()));
    }
    for (auto& [owner, stack] : stacks) all.push_back(std::move(stack));
  }
  return all;
}

const char* Charts::name_of(Axis axis) noexcept {
  return std::array{"step", "time", "sample"}[static_cast<std::size_t>(axis)];
}

Json Charts::json_of(Chart& chart, std::size_t stretches) const {
  Points points;
  std::optional<Axis> shared;
  bool is_thinned = false;
  for (const Line& line : chart.lines) {
    line.trace->thin_to(stretches);
    is_thinned |= line.trace->is_thinned();
    const Axis own = axis_of(points.emplace_back(line.trace->points()));
    shared = !shared || shared == own ? own : Axis::row;
  }
  const Axis axis = shared.value_or(Axis::row);

  Json lines = Json::array();
  for (std::size_t i = 0; i != points.size(); ++i) {
    const Line& line = chart.lines[i];
    Json& json = lines.emplace_back(coordinates_of(points[i], axis, line.run));
    json.update({{"name", core::printable(name_of(chart, line))},
                 {"run", line.run},
                 {"quantiles", line.trace->sketch ? quantiles_of(*line.trace->sketch) : Json::array()}});
    if (line.trace->is_thinned()) json["means"] = coordinates_of(line.trace->means(), axis, line.run);
  }
  return {{"name", core::display_name(chart.key.name, chart.key.labels)},
          {"unit", core::printable(chart.lines.front().trace->unit)},
          {"axis", name_of(axis)},
          {"is_thinned", is_thinned},
          {"lines_left_out", chart.lines_left_out},
          {"lines", std::move(lines)},
          {"anomalies", chart.anomalies.size()},
          {"marks", marks_of(chart, axis, points)}};
}

// From where its incident began to where it ended, or else to the end of its line. Null if that is not known.
Json Charts::extent_on(const Chart& chart, Axis axis, const Points& points, std::size_t run,
                       const Anomaly& anomaly) const {
  const std::int64_t began = anomaly.began.value_or(Time::max()).time_since_epoch().count();
  const std::int64_t ended = anomaly.ended.value_or(Time::max()).time_since_epoch().count();
  const auto is_within = [&](const Point& point) {
    return point.time >= began && point.time <= ended && (axis != Axis::step || point.step != unknown);
  };
  const auto place = [&](const Point& point) {
    return axis == Axis::step ? Json(point.step) : Json(point.row);
  };
  for (std::size_t i = 0; anomaly.began && i != points.size(); ++i) {
    if (!chart.lines[i].has(run, anomaly) || points[i].back().time < began) continue;
    if (axis == Axis::time) {
      return {seconds_since(starts_[run], began),
              seconds_since(starts_[run], anomaly.ended ? ended : points[i].back().time)};
    }
    if (const auto first = std::ranges::find_if(points[i], is_within); first != points[i].end())
      return {place(*first), place(*std::find_if(points[i].rbegin(), points[i].rend(), is_within))};
  }
  return {};
}

Json Charts::marks_of(Chart& chart, Axis axis, const Points& points) const {
  std::ranges::stable_sort(chart.anomalies, std::greater{},
                           [](const auto& each) { return each.second->severity; });
  const auto with_anomalies =
      std::ranges::count_if(charts_, [](const Chart& each) { return each.alarm_level != 0; });
  const std::size_t most = most_marks / static_cast<std::size_t>(std::max<std::ptrdiff_t>(with_anomalies, 1));
  Json marks = Json::array();
  for (const auto& [run, anomaly] :
       std::span{chart.anomalies}.first(std::min(chart.anomalies.size(), most))) {
    const std::int64_t time = anomaly->time.value_or(Time{}).time_since_epoch().count();
    marks.push_back({{"x", axis == Axis::step   ? Json(anomaly->step.value_or(0))
                           : axis == Axis::time ? Json(seconds_since(starts_[run], time))
                                                : Json(anomaly->row)},
                     {"y", rounded(anomaly->value, 6)},
                     {"severity", to_string(anomaly->severity)},
                     {"id", id_of(runs_, run, *anomaly)}});
    if (Json extent = extent_on(chart, axis, points, run, *anomaly); !extent.is_null())
      marks.back()["extent"] = std::move(extent);
  }
  return marks;
}

// Only what tells it from the chart's other lines.
std::string Charts::name_of(const Chart& chart, const Line& line) const {
  const auto is_sibling = [&](const Line& each) {
    return each.run == line.run && each.trace->process != line.trace->process;
  };
  const std::string rank = label(line.trace->key.labels, "rank");
  std::string name;
  for (const std::string& part : {runs_.size() > 1 ? runs_[line.run].name : "",
                                  label(line.trace->key.labels, "run"), rank.empty() ? "" : "rank " + rank,
                                  std::ranges::any_of(chart.lines, is_sibling) ? line.trace->process : ""}) {
    if (!part.empty()) name.append(name.empty() ? "" : ", ").append(core::shorten(part, 80));
  }
  return name;
}

double rounded(double value, int digits) {
  std::array<char, 32> text;
  const char* const end =
      std::to_chars(text.begin(), text.end(), value, std::chars_format::general, digits).ptr;
  std::from_chars(text.data(), end, value);
  return value;
}

double seconds_since(std::int64_t start, std::int64_t time) {
  return std::round((static_cast<double>(time) - static_cast<double>(start)) / 1e3) / 1e6;
}

std::string id_of(std::span<const Run> runs, std::size_t run, const Anomaly& anomaly) {
  return std::to_string(run) + ':' + std::to_string(&anomaly - runs[run].snapshot.anomalies.data());
}

}  // namespace ringtap::render
