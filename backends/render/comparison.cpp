#include "render/comparison.hpp"

#include <algorithm>
#include <filesystem>

#include <boost/algorithm/string/join.hpp>

#include "core/catalogue.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "explain/explain.hpp"
#include "render/json.hpp"

namespace ringtap::render {
namespace {

constexpr std::size_t columns_in_text = 6;
constexpr std::size_t longest_cell = 40;  // bytes

// Which of a path's runs a series or an anomaly is of.
std::string part_of(const Labels& labels) {
  const auto found = labels.contains("run") ? labels.find("run") : labels.find("experiment");
  return found != labels.end() ? found->second : "";
}

// In a job of several processes, a summary's experiment ends in whose it is.
bool is_of(const TrainingSummary& summary, const std::string& experiment) {
  const std::string stem = experiment.empty() ? "" : experiment + ", ";
  return summary.experiment == experiment || summary.experiment.starts_with(stem + "rank ") ||
         summary.experiment.starts_with(stem + "pid ");
}

// What a sweep is for comes first, and what ringtap measures by itself last.
int telling_rank(const SeriesSummary& series) noexcept {
  switch (series.role) {
    case SeriesRole::validation_loss:
    case SeriesRole::accuracy:
    case SeriesRole::error:
    case SeriesRole::reward: return 0;
    case SeriesRole::loss: return 1;
    case SeriesRole::gauge:
    case SeriesRole::higher_is_worse:
    case SeriesRole::lower_is_worse:
    case SeriesRole::throughput:
    case SeriesRole::latency:
      return series.name.starts_with("training.") || series.name.starts_with("system.") ? 3 : 2;
    default: return 3;
  }
}

std::string last_parts(const std::string& path, std::size_t count) {
  const std::vector<std::string> parts =
      core::split_list(std::filesystem::absolute(path).lexically_normal().native(), '/');
  return boost::join(
      std::vector(parts.end() - static_cast<std::ptrdiff_t>(std::min(count, parts.size())), parts.end()),
      "/");
}

}  // namespace

void Comparison::add(const std::string& name, const Snapshot& snapshot) {
  std::vector<std::string> parts;
  for (const SeriesSummary& series : snapshot.series) {
    const std::string part = part_of(series.labels);
    if (!part.empty() && std::ranges::count(parts, part) == 0) parts.push_back(part);
  }
  const bool has_own_results = std::ranges::any_of(snapshot.series, [](const SeriesSummary& each) {
    return part_of(each.labels).empty() && telling_rank(each) < 2;
  });
  if (parts.empty() || has_own_results) parts.insert(parts.begin(), "");
  const bool is_whole = parts.size() == 1;

  for (const std::string& part : parts) {
    Run& run =
        runs_.emplace_back(Run{is_whole || part.empty() ? name : (name + '/').append(part), snapshot.config});
    for (const TrainingSummary& summary : snapshot.training) {
      if (!is_whole && !is_of(summary, part)) continue;
      for (const auto& [key, value] : summary.config) run.config[key] = value;
      run.status = to_string(summary.status);
      run.steps = std::max(run.steps, summary.steps);
    }
    for (const SeriesSummary& series : snapshot.series) {
      if (is_whole || part_of(series.labels) == part) add_series(series, run);
    }
    for (const Anomaly* anomaly : explain::worst_first(snapshot.anomalies)) {
      if (!is_whole && part_of(anomaly->labels) != part) continue;
      ++run.anomalies;
      run.worst = std::max(run.worst, std::optional{anomaly->severity});
    }
  }
}

void Comparison::add_series(const SeriesSummary& series, Run& run) {
  if (!series.last) return;
  Labels labels = series.labels;
  for (const char* key : {"rank", "run", "experiment"}) labels.erase(key);
  const std::string name = core::display_name(series.name, labels);
  if (names_.insert(name).second) columns_.push_back({name, series.unit, telling_rank(series)});
  Result& result = run.results[name];
  ++result.ranks;
  result.last += (*series.last - result.last) / result.ranks;
  if (series.best)
    result.best = result.best ? *result.best + (*series.best - *result.best) / result.ranks : *series.best;
}

std::vector<std::string> Comparison::differing_settings() const {
  std::map<std::string, std::pair<std::set<std::string_view>, std::size_t>> seen;  // its values, and its runs
  for (const Run& run : runs_) {
    for (const auto& [key, value] : run.config) {
      seen[key].first.insert(value);
      ++seen[key].second;
    }
  }
  std::vector<std::string> keys;
  for (const auto& [key, use] : seen) {
    if (use.first.size() > 1 || use.second != runs_.size()) keys.push_back(key);
  }
  return keys;
}

auto Comparison::columns() const -> std::vector<Column> {
  std::vector<Column> sorted = columns_;
  std::ranges::stable_sort(sorted, {}, &Column::rank);
  return sorted;
}

std::vector<Cells> Comparison::table(std::size_t most_columns) const {
  const auto cell = [](std::string_view text) { return core::shorten(core::printable(text), longest_cell); };
  std::vector<Cells> rows(runs_.size() + 1);
  const auto add_column = [&](std::string_view heading, auto text_in) {
    rows[0].push_back(cell(heading));
    for (std::size_t i = 0; i != runs_.size(); ++i) rows[i + 1].push_back(cell(text_in(runs_[i])));
  };
  add_column("run", [](const Run& run) { return run.name; });
  const std::vector<std::string> settings = differing_settings();
  for (const std::string& key : std::span{settings}.first(std::min(settings.size(), most_columns)))
    add_column(key, [&](const Run& run) { return run.config.contains(key) ? run.config.at(key) : "-"; });

  const std::vector<Column> all = columns();
  for (const Column& column : std::span{all}.first(std::min(all.size(), most_columns))) {
    if (column.rank == 3 && all.front().rank != 3) break;
    add_column(column.name, [&](const Run& run) -> std::string {
      const auto found = run.results.find(column.name);
      if (found == run.results.end()) return "-";
      const Result& result = found->second;
      const std::string last = core::format_value(result.last, column.unit);
      return result.best ? last + " (" + core::format_value(*result.best, column.unit) + ')' : last;
    });
  }
  if (std::ranges::any_of(runs_, [](const Run& run) { return !run.status.empty(); })) {
    add_column("steps", [](const Run& run) { return core::format_count(run.steps); });
    add_column("status", [](const Run& run) { return run.status; });
  }
  add_column("anomalies", [](const Run& run) {
    return core::format_count(run.anomalies) + (run.worst ? ", " + std::string{to_string(*run.worst)} : "");
  });
  return rows;
}

std::string Comparison::text() const {
  const std::vector<Cells> rows = table(columns_in_text);
  const std::size_t settings = differing_settings().size();
  return in_columns(rows, std::string(rows[0].size(), '<')) +
         "Each series has its last value, and its best in brackets." +
         (settings > columns_in_text
              ? " --json has all " + core::format_count(settings) + " settings that differ, and all series.\n"
              : "\n");
}

void Comparison::write_json(bool with_text, std::ostream& out) const {
  Json json{{"settings", differing_settings()}, {"series", Json::array()}, {"runs", Json::array()}};
  for (const Column& column : columns()) json["series"].push_back(column.name);
  for (const Run& run : runs_) {
    Json results = Json::object();
    for (const auto& [name, result] : run.results)
      results[name] = {{"last", result.last}, {"best", or_null(result.best)}};
    json["runs"].push_back({{"run", run.name},
                            {"config", run.config},
                            {"results", std::move(results)},
                            {"status", run.status.empty() ? Json() : Json(run.status)},
                            {"steps", run.steps},
                            {"anomalies", run.anomalies},
                            {"worst", run.worst ? Json(to_string(*run.worst)) : Json()}});
  }
  if (with_text) json["text"] = text();
  out << text_of(json) << '\n';
}

std::string short_name(const std::string& path, const std::vector<std::string>& all) {
  if (path == "-") return "standard input";
  for (std::size_t count = 1;; ++count) {
    std::string name = last_parts(path, count);
    const auto namesakes =
        std::ranges::count_if(all, [&](const auto& other) { return last_parts(other, count) == name; });
    if (namesakes == 1 || name == last_parts(path, count + 1)) return name;
  }
}

}  // namespace ringtap::render
