// A sweep as a table: a row for each run, with the settings that differ beside the results.
#pragma once

#include <ostream>
#include <set>

#include "render/reports.hpp"

namespace ringtap::render {

class Comparison {
 public:
  // One run; or one for each of its experiments, or of its TensorBoard runs, if it has several.
  void add(const std::string& name, const Snapshot& snapshot);

  std::size_t size() const noexcept { return runs_.size(); }

  // For people: the headings, and then the runs. Each cell is safe to print. It has at most so many settings,
  // and as many series.
  std::vector<Cells> table(std::size_t most_columns) const;

  std::string text() const;
  void write_json(bool with_text, std::ostream& out) const;

 private:
  // With ranks, each figure is the mean of theirs.
  struct Result {
    double last = 0;
    std::optional<double> best;
    double ranks = 0;
  };

  struct Run {
    std::string name;
    Labels config;
    std::string status{};
    std::uint64_t steps = 0;
    std::uint64_t anomalies = 0;
    std::optional<Severity> worst{};
    std::map<std::string, Result> results{};
  };

  struct Column {
    std::string name;
    std::string unit;
    int rank;  // the lowest is the most telling
  };

  void add_series(const SeriesSummary& series, Run& run);
  std::vector<std::string> differing_settings() const;
  std::vector<Column> columns() const;

  std::vector<Run> runs_;
  std::vector<Column> columns_;
  std::set<std::string> names_;  // of those
};

// As much of a path's end as tells it from the others. A page that is sent on need not say where it was.
std::string short_name(const std::string& path, const std::vector<std::string>& all);

}  // namespace ringtap::render
