#include "top/frame.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include <boost/locale/utf.hpp>

#include "config/properties.hpp"
#include "core/catalogue.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "render/reports.hpp"

namespace ringtap::top {
namespace {

namespace key = config::key;
using Tone = Line::Tone;

constexpr std::size_t most_models = 8;
constexpr std::size_t most_incidents = 100;
constexpr std::chrono::minutes out_of_touch{2};  // a process of another machine, which has no spool here

// The bytes of `text` that fit, and the columns that they take. What may be wide counts as two.
std::pair<std::size_t, std::size_t> measure(std::string_view text, std::size_t width) {
  std::size_t columns = 0;
  const char* at = text.data();
  for (const char *next = at, *end = at + text.size(); next != end; at = next) {
    const auto code = boost::locale::utf::utf_traits<char>::decode(next, end);
    const std::size_t own = code < 0x1100 || (code >= 0x2000 && code < 0x2600) ? 1 : 2;
    if (columns + own > width) break;
    columns += own;
  }
  return {static_cast<std::size_t>(at - text.data()), columns};
}

void add_wrapped(std::string_view text, std::string indent, std::size_t width, Tone tone,
                 std::vector<Line>& lines) {
  for (; !text.empty(); indent.assign(indent.size() + (indent.empty() ? 2 : 0), ' ')) {
    std::size_t bytes = measure(text, std::max(width, indent.size() + 8) - indent.size()).first;
    if (const std::size_t space = text.rfind(' ', bytes);
        bytes < text.size() && space < bytes + 1 && space > bytes / 2)
      bytes = space;
    lines.push_back({indent + std::string{text.substr(0, bytes)}, tone});
    text = core::trim(text.substr(bytes));
  }
}

void add_table(const std::vector<render::Cells>& rows, std::string_view alignment, std::vector<Line>& lines) {
  const std::string text = render::in_columns(rows, alignment);
  for (std::size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
    lines.push_back({text.substr(start + 2, end - start - 2), start == 0 ? Tone::heading : Tone::plain});
}

// A rank's workers are left out, and so are its attempts but the last.
std::vector<ProcessSummary> latest_of_each(const std::vector<ProcessSummary>& all) {
  std::map<std::pair<std::size_t, std::string_view>, const ProcessSummary*> ranks;  // by number
  std::vector<ProcessSummary> shown;
  for (const ProcessSummary& process : all) {
    const std::string_view rank = config::text_of(process.properties, key::rank);
    if (!rank.empty() && !process.properties.contains(key::parent)) ranks[{rank.size(), rank}] = &process;
  }
  shown.reserve(all.size());
  for (const auto& [rank, process] : ranks) shown.push_back(*process);
  std::ranges::copy_if(all, std::back_inserter(shown), [](const ProcessSummary& each) {
    return !each.properties.contains(key::rank) && each.properties.contains(key::pid);
  });
  return shown;
}

int interest_in(const SeriesInfo& series) noexcept {
  switch (series.role) {
    case SeriesRole::loss: return 0;
    case SeriesRole::validation_loss:
    case SeriesRole::accuracy:
    case SeriesRole::error:
    case SeriesRole::reward:
    case SeriesRole::latency: return 1;
    case SeriesRole::gradient_norm: return 2;
    default: return series.name == "training.step_time" ? 3 : 4;
  }
}

bool runs(const ProcessSummary& process) {
  return process.ending == "running" || process.ending == "unknown";
}

}  // namespace

Frame::Frame(const std::string& path, Snapshot overview, const Curves& curves, Time now)
    : overview_{std::move(overview)},
      source_{&curves},
      now_{now},
      processes_{latest_of_each(overview_.processes)} {
  const auto running = static_cast<std::size_t>(std::ranges::count_if(processes_, runs));
  double timed = 0;
  std::optional<std::int64_t> step;
  for (const ProcessSummary& process : processes_) {
    step = std::max(step, process.step);
    const StepTimes own = curves.times_of(process.properties);
    if (own.whole == 0 || (running != 0 && !runs(process))) continue;
    ++timed;
    times_.whole += (own.whole - times_.whole) / timed;
    for (std::size_t i = 0; i != own.parts.size(); ++i)
      times_.parts.at(i) += (own.parts.at(i) - times_.parts.at(i)) / timed;
  }

  if (processes_.empty()) times_ = curves.times_of({});  // a file's

  const std::uint64_t incidents = overview_.anomalies.size() + overview_.earlier_anomalies;
  std::string facts =
      processes_.empty() ? ""
      : running == 0     ? "ended, "
      : running == processes_.size()
          ? "running, "
          : core::format_count(running) + " of " + core::format_count(processes_.size()) + " running, ";
  if (step) facts += "step " + std::to_string(*step) + ", ";
  facts += incidents == 0 ? "no incident" : core::count_of(incidents, "incident", "incidents");
  if (overview_.events.dropped != 0)
    facts += ", " + core::count_of(overview_.events.dropped, "event lost", "events lost");
  constexpr std::size_t longest_path = 32;
  const std::string shown = core::printable(path);
  const std::size_t cut =
      core::utf8_prefix(shown, shown.size() - std::min(shown.size(), longest_path)).size();
  title_ = {(cut != 0 ? "…" : "") + shown.substr(cut) + ": " + facts, overview_.worst >= Severity::high
                                                                          ? Tone::alarm
                                                                      : overview_.worst ? Tone::warning
                                                                                        : Tone::heading};

  for (const Curve& curve : curves.all()) curves_.push_back(&curve);
  std::ranges::stable_sort(curves_, {}, [&](const Curve* curve) {
    const bool is_calm = std::ranges::count(overview_.anomalies, curve->series.name, &Anomaly::series) == 0;
    return std::pair{is_calm && curve->series.role != SeriesRole::loss, interest_in(curve->series)};
  });
}

std::string Frame::state_of(const ProcessSummary& process) const {
  if (!runs(process))
    return process.ending == "closed" || process.properties.contains(key::parent) ? "ended" : "died";
  return process.ending == "unknown" && now_ - process.last_seen.value_or(now_) > out_of_touch ? "silent"
                                                                                               : "running";
}

std::vector<Line> Frame::body(std::size_t width, std::size_t most_ranks) const {
  std::vector<Line> lines;
  add_ranks(most_ranks, lines);
  add_requests(lines);
  add_incidents(width, lines);
  for (const std::string& note : overview_.notes)
    add_wrapped("note: " + core::printable(note), "", width, Tone::quiet, lines);
  for (Line& line : lines) line.text = fit(line.text, width);
  return lines;
}

void Frame::add_ranks(std::size_t most, std::vector<Line>& lines) const {
  if (processes_.empty()) return;
  std::vector<const ProcessSummary*> shown;
  std::map<std::pair<std::string, std::string_view>, std::size_t> alike;
  for (const ProcessSummary& process : processes_) {
    shown.push_back(&process);
    ++alike[{state_of(process), process.open_scope}];
  }
  if (shown.size() > most) {
    std::ranges::stable_sort(shown, {}, [&](const ProcessSummary* each) {
      return alike[{state_of(*each), each->open_scope}];
    });
    shown.resize(most);
  }
  const bool has_ranks = processes_.front().properties.contains(key::rank);
  std::vector<render::Cells> rows{
      {has_ranks ? "rank" : "pid", "state", "step", "loss", "step time", "open scope"}};
  for (const ProcessSummary* process : shown) {
    const bool is_rank = process->properties.contains(key::rank);
    const double seconds = source_->times_of(process->properties).whole;
    std::string place = core::printable(process->open_scope);
    if (process->open_since) {
      const Time until = state_of(*process) == "running" ? now_ : process->last_seen.value_or(now_);
      place += ", " + core::format_seconds(std::max(
                          std::round(10 * core::seconds_of(until - *process->open_since)) / 10, 0.0));
    }
    if (!process->line.empty()) place += (place.empty() ? "" : ", ") + core::printable(process->line);
    rows.push_back(
        {(has_ranks && !is_rank ? "pid " : "") +
             fit(core::printable(config::text_of(process->properties, is_rank ? key::rank : key::pid)), 12),
         state_of(*process), process->step ? std::to_string(*process->step) : "-",
         process->loss ? core::format_number(*process->loss) : "-",
         seconds != 0 ? core::format_seconds(seconds) : "-", place});
  }
  const std::size_t first = lines.size() + 1;
  add_table(rows, "<<>>><", lines);
  for (std::size_t i = 0; i != shown.size(); ++i) {
    if (rows[i + 1][1] == "died" || rows[i + 1][1] == "silent") lines[first + i].tone = Tone::alarm;
  }
  if (shown.size() != processes_.size())
    lines.push_back({"… and " + core::format_count(processes_.size() - shown.size()) + " more", Tone::quiet});
  lines.emplace_back();
}

void Frame::add_requests(std::vector<Line>& lines) const {
  if (overview_.inference.empty()) return;
  const auto time = [](const Statistics& all, double seconds) {
    return all.count != 0 ? core::format_seconds(seconds) : "-";
  };
  std::vector<render::Cells> rows{{"model", "requests", "open", "failed", "p50", "p99", "first token"}};
  for (const InferenceSummary& model :
       std::span{overview_.inference}.first(std::min(overview_.inference.size(), most_models))) {
    const std::string name =
        model.model + (model.model.empty() || model.experiment.empty() ? "" : ", ") + model.experiment;
    rows.push_back({fit(core::printable(name), 20), core::format_count(model.requests),
                    core::format_count(model.in_flight), core::format_count(model.failures),
                    time(model.latency, model.latency.p50), time(model.latency, model.latency.p99),
                    time(model.time_to_first_token, model.time_to_first_token.p50)});
  }
  add_table(rows, "<>>>>>>", lines);
  if (overview_.inference.size() > most_models)
    lines.push_back(
        {"… and " + core::format_count(overview_.inference.size() - most_models) + " more", Tone::quiet});
  lines.emplace_back();
}

// Those that go on before those that are over; then the worst, and then the latest.
void Frame::add_incidents(std::size_t width, std::vector<Line>& lines) const {
  std::vector<const Anomaly*> all(overview_.anomalies.size());
  std::ranges::transform(overview_.anomalies, all.rbegin(), [](const Anomaly& each) { return &each; });
  std::ranges::stable_sort(all, std::greater{}, [](const Anomaly* each) {
    return std::pair{!each->ended, each->severity};
  });
  for (const Anomaly* anomaly : std::span{all}.first(std::min(all.size(), most_incidents))) {
    const Tone tone = anomaly->ended                        ? Tone::quiet
                      : anomaly->severity >= Severity::high ? Tone::alarm
                                                            : Tone::warning;
    const std::string kind =
        std::string{to_string(anomaly->severity)}.append(" ").append(to_string(anomaly->kind));
    add_wrapped(kind + (anomaly->ended ? ", resolved: " : ": ") + core::printable(anomaly->message), "",
                width, tone, lines);
    for (const Evidence& evidence : anomaly->evidence)
      add_wrapped(core::printable(evidence.text), "  - ", width, Tone::quiet, lines);
  }
  if (all.size() > most_incidents)
    lines.push_back({"… and " + core::format_count(all.size() - most_incidents) + " more", Tone::quiet});
}

std::string name_of(const Curve& curve) { return core::display_name(curve.series.name, curve.series.labels); }

std::string value_of(const Curve& curve, double value) {
  return core::printable(core::format_value(value, curve.series.unit));
}

Range range_of(const std::vector<Range>& columns) noexcept {
  return std::accumulate(columns.begin(), columns.end(), columns.empty() ? Range{} : columns.front(),
                         [](Range a, Range b) {
                           return Range{std::min(a.low, b.low), std::max(a.high, b.high)};
                         });
}

// In halves, so that no difference overflows.
double height_in(Range range, double value) noexcept {
  const double span = range.high / 2 - range.low / 2;
  return span > 0 ? (value / 2 - range.low / 2) / span : 0;
}

std::string fit(std::string_view text, std::size_t width, bool fills) {
  auto [bytes, columns] = measure(text, width);
  const bool is_cut = bytes != text.size() && width != 0;
  if (is_cut) std::tie(bytes, columns) = measure(text, width - 1);
  return std::string{text.substr(0, bytes)}
      .append(is_cut ? core::ellipsis : "")
      .append(fills ? width - columns - (is_cut ? 1 : 0) : 0, ' ');
}

}  // namespace ringtap::top
