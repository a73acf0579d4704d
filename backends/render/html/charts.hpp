// The data of a report's charts. A chart has one series, with a line for each run and process.
#pragma once

#include <map>

#include "render/html/page.hpp"
#include "render/json.hpp"

namespace ringtap::render {

// The id that links a chart's mark to its entry in the list of anomalies.
std::string id_of(std::span<const Run> runs, std::size_t run, const Anomaly& anomaly);

// With fewer digits it is shorter as text.
double rounded(double value, int digits);

// Of Unix nanoseconds, to the microsecond.
double seconds_since(std::int64_t start, std::int64_t time);

class Charts {
 public:
  // Those with the worst anomalies come first, and there are only so many.
  explicit Charts(std::span<Run> runs);

  // The chart that shows a series, if one does.
  std::optional<std::size_t> find(const std::string& name, const Labels& labels) const;

  std::size_t left_out() const noexcept { return left_out_; }

  // A stack of a step's parts for each process that has them, up to a bound.
  Json parts() const;

  // It thins the traces, to what a page can hold.
  Json json();

 private:
  enum class Axis : std::uint8_t { step, time, row };

  struct Line {
    std::size_t run;
    Trace* trace;
    int alarm_level = 0;  // 1 + its worst severity, or 0 with no anomaly

    bool has(std::size_t its_run, const Anomaly& anomaly) const;
  };

  struct Chart {
    core::SeriesKey key;
    std::vector<Line> lines{};
    std::vector<std::pair<std::size_t, const Anomaly*>> anomalies{};  // with their runs
    int alarm_level = 0;
    std::size_t lines_left_out = 0;
  };

  using Points = std::vector<std::vector<Point>>;  // of each line

  static Axis axis_of(const std::vector<Point>& points);
  static const char* name_of(Axis axis) noexcept;
  Json coordinates_of(const std::vector<Point>& points, Axis axis, std::size_t run) const;
  void gather();
  void choose();
  Json json_of(Chart& chart, std::size_t stretches) const;
  Json marks_of(Chart& chart, Axis axis, const Points& points) const;
  Json extent_on(const Chart& chart, Axis axis, const Points& points, std::size_t run,
                 const Anomaly& anomaly) const;
  std::string name_of(const Chart& chart, const Line& line) const;

  std::span<Run> runs_;
  std::vector<std::int64_t> starts_;  // each run's first time
  std::vector<Chart> charts_;
  std::map<std::pair<std::string, Labels>, std::size_t> places_;
  std::size_t left_out_ = 0;
};

}  // namespace ringtap::render
