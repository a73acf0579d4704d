// A forecast, for people and as JSON.
#include "render/reports.hpp"

#include <algorithm>
#include <sstream>

#include "core/format.hpp"
#include "core/text.hpp"
#include "opmodel/call.hpp"
#include "render/json.hpp"

namespace ringtap::render {
namespace {

using core::format_percent;

constexpr std::size_t most_suggestions = 10;  // for people
constexpr std::size_t widest_column = 44;     // characters: an optimizer's shapes run to hundreds

std::string time_of(double microseconds) { return core::format_seconds(microseconds / 1e6); }

std::string source_of(const op::Prediction& prediction) {
  const op::Lookup& lookup = prediction.lookup;
  std::string text{to_string(lookup.source)};
  if (prediction.latency_us == 0) return text + ": costs nothing";
  if (!lookup.miss_reason) return text;
  text.append(": ").append(to_string(*lookup.miss_reason));
  const opmodel::Work& work = opmodel::Facts::of(prediction.call).work;
  const std::string& details = work.misfit.empty() ? lookup.details : work.misfit;
  if (!details.empty()) text.append(" (").append(details) += ')';
  return work.kind == opmodel::Kind::other ? text + ", costed by its bytes" : text;
}

template <class Key, std::size_t size>
std::string shares_of(const std::array<double, size>& parts, double total) {
  std::string text;
  for (std::size_t i = 0; i != size; ++i) {
    if (parts[i] == 0) continue;
    text.append(text.empty() ? "" : ", ").append(to_string(static_cast<Key>(i)));
    text.append(" ").append(time_of(parts[i])).append(" (").append(format_percent(parts[i] / total)) += ')';
  }
  return text.empty() ? "nothing" : text;
}

template <class Key, std::size_t size>
Json json_of(const std::array<double, size>& parts) {
  Json json = Json::object();
  for (std::size_t i = 0; i != size; ++i) json[std::string{to_string(static_cast<Key>(i))}] = parts[i];
  return json;
}

Json json_of(const op::Call& call) {
  return {{"op", call.op()}, {"dtype", call.dtype()}, {"shapes", call.shapes()}};
}

}  // namespace

void write_text(const opmodel::Forecast& forecast, std::ostream& out) {
  std::vector<Cells> rows{{"op", "dtype", "shapes", "count", "each", "total", "confidence", "source"}};
  for (const opmodel::ForecastRow& row : forecast.rows) {
    const op::Prediction& prediction = row.prediction;
    rows.push_back({core::printable(prediction.call.op()), prediction.call.dtype(), prediction.call.shapes(),
                    core::format_count(row.count), time_of(prediction.latency_us), time_of(row.total_us()),
                    format_percent(prediction.confidence), source_of(prediction)});
  }
  out << in_columns(rows, "<<<>>>><", widest_column);

  const op::Coverage& coverage = forecast.coverage;
  out << "\nTotal: " << time_of(forecast.total_us) << ", one operator after another"
      << "\nFrom: " << shares_of<op::Source>(forecast.us_by_source, forecast.total_us) << "\nBound, on "
      << core::printable(forecast.device)
      << ", by: " << shares_of<op::Bound>(forecast.us_by_bound, forecast.total_us) << "\n\nCoverage\n";
  out << in_columns({{"m1", format_percent(coverage.m1), "of calls are hits"},
                     {"m2", format_percent(coverage.m2), "of operators never miss"},
                     {"m3", format_percent(coverage.m3), "of those that cost anything never miss"},
                     {"m4", format_percent(coverage.m4), "of their shapes are hits"},
                     {"m5", format_percent(coverage.m5), "of the analytic time is in hits"}},
                    "<><");

  if (forecast.suggestions.empty()) return;
  out << "\nMeasure next\n";
  rows.clear();
  for (const opmodel::Suggestion& each :
       std::span{forecast.suggestions}.first(std::min(forecast.suggestions.size(), most_suggestions)))
    rows.push_back(
        {time_of(each.doubt_us) + " in doubt", std::string{each.reason}, opmodel::describe(each.call)});
  out << in_columns(rows, "><<");
  if (forecast.suggestions.size() > rows.size())
    out << "  and " << core::format_count(forecast.suggestions.size() - rows.size()) << " more, in --json\n";
}

void write_json(const opmodel::Forecast& forecast, bool with_text, std::ostream& out) {
  Json ops = Json::array();
  for (const opmodel::ForecastRow& row : forecast.rows) {
    const op::Prediction& prediction = row.prediction;
    const op::Lookup& lookup = prediction.lookup;
    ops.emplace_back(json_of(prediction.call))
        .update({{"count", row.count},
                 {"latency_us", prediction.latency_us},
                 {"total_us", row.total_us()},
                 {"source", to_string(lookup.source)},
                 {"confidence", prediction.confidence},
                 {"miss_reason", lookup.miss_reason ? Json(to_string(*lookup.miss_reason)) : Json()},
                 {"details", lookup.details},
                 {"analytic_us", prediction.analytic.latency_us},
                 {"bound", to_string(prediction.analytic.bound)}});
  }
  Json next = Json::array();
  for (const opmodel::Suggestion& each : forecast.suggestions)
    next.emplace_back(json_of(each.call)).update({{"doubt_us", each.doubt_us}, {"reason", each.reason}});
  const op::Coverage& coverage = forecast.coverage;
  Json report{{"device", forecast.device},
              {"ops", std::move(ops)},
              {"total_us", forecast.total_us},
              {"by_bound_us", json_of<op::Bound>(forecast.us_by_bound)},
              {"by_source_us", json_of<op::Source>(forecast.us_by_source)},
              {"coverage",
               {{"m1", coverage.m1},
                {"m2", coverage.m2},
                {"m3", coverage.m3},
                {"m4", coverage.m4},
                {"m5", coverage.m5}}},
              {"measure_next", std::move(next)},
              {"notes", forecast.notes}};
  if (with_text) {
    std::ostringstream text;
    write_text(forecast, text);
    report["text"] = std::move(text).str();
  }
  out << text_of(report) << '\n';
}

}  // namespace ringtap::render
