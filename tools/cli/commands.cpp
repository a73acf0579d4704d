#include "cli/commands.hpp"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include <ringtap/reader.hpp>

#include "analysis/rules.hpp"
#include "cli/announcer.hpp"
#include "cli/follow.hpp"
#include "cli/progress.hpp"
#include "cli/tensorboard_export.hpp"
#include "core/format.hpp"
#include "import/event_files.hpp"
#include "import/times.hpp"
#include "job/event_reader.hpp"
#include "job/line_export.hpp"
#include "job/operators.hpp"
#include "job/paths.hpp"
#include "recording/recovery.hpp"
#include "render/comparison.hpp"
#include "render/html/page.hpp"
#include "render/line_writer.hpp"
#include "render/printers.hpp"
#include "render/reports.hpp"
#include "top/screen.hpp"

namespace ringtap::cli {
namespace {

namespace fs = std::filesystem;

void say_of(const std::string& path, const std::vector<std::string>& sentences) {
  for (const std::string& sentence : sentences)
    std::cerr << "ringtap: " + core::printable(path) + ": " + sentence + '\n';
}

// To the file `path`, or else to standard output.
void write_output(const std::string& path, const std::vector<std::string>& inputs,
                  const std::function<void(std::ostream&)>& write) {
  path.empty() || path == "-" ? write(std::cout) : job::write_file(path, inputs, write);
}

std::optional<char> decimal_mark_of(const Arguments& arguments) {
  return arguments.decimal_mark.empty() ? std::nullopt : std::optional{arguments.decimal_mark[0]};
}

ReadOptions filter_of(const Arguments& arguments) {
  ReadOptions filter{arguments.names};
  if (!arguments.since.empty()) filter.since = importing::parse_time(arguments.since);
  if (!arguments.until.empty()) filter.until = importing::parse_time(arguments.until);
  if (!arguments.last.empty()) filter.last = importing::parse_duration(arguments.last);
  if (filter.until && filter.until < filter.since) throw std::invalid_argument{"--until is before --since"};
  return filter;
}

AnalyzeOptions analysis_of(const Arguments& arguments, Sink* sink = nullptr) {
  const ReadOptions period = filter_of(arguments);
  AnalyzeOptions options{.operator_table = arguments.table,
                         .decimal_mark = decimal_mark_of(arguments),
                         .sink = sink,
                         .since = period.since,
                         .until = period.until,
                         .last = period.last};
  for (const std::string& rule : arguments.presets)
    options.rules.push_back(analysis::parse_rule(rule.find('=') != std::string::npos ? rule : "*=" + rule));
  for (const std::string& limit : arguments.limits) options.limits.push_back(analysis::parse_limit(limit));
  return options;
}

// Says its notes too.
Snapshot analyze_path(const std::string& path, const Arguments& arguments, Sink* sink = nullptr) {
  AnalyzeOptions options = analysis_of(arguments, sink);
  std::optional<Progress> progress{std::in_place};
  options.progress = std::bind_front(&Progress::report, &*progress);
  Snapshot snapshot = analyze(path, options);
  progress.reset();
  say_of(path, snapshot.notes);
  return snapshot;
}

void export_to_tensorboard(const Arguments& arguments, const ReadOptions& filter) {
  const auto run = job::find_recording(arguments.path);
  if (fs::is_directory(arguments.output) && !importing::find_event_files(arguments.output).empty())
    throw std::runtime_error{
        core::quote(arguments.output) +
        " already has TensorBoard files, which ours would mix with; name a new directory"};
  TensorBoardExport files{arguments.output, filter.names, run && run->streams.size() > 1};
  analyze_path(arguments.path, arguments, &files);
  if (files.scalars() == 0) say_of(arguments.path, {"no sample matches"});
}

void export_events(const Arguments& arguments, const ReadOptions& filter, render::Format format) {
  const ReadOptions anchored = job::anchored(filter, job::Source{job::require_recording(arguments.path)});
  write_output(arguments.output, {}, [&](std::ostream& out) {
    const std::unique_ptr<render::Printer> printer = render::make_printer(format, out);
    if (printer->needs_survey()) {
      for (const Event& event : read(arguments.path, anchored)) printer->survey(event.schema());
    }
    printer->begin();
    EventReader events = read(arguments.path, anchored);
    const Event* event = events.next();
    const bool has_any = event != nullptr;
    for (; event != nullptr && out.good(); event = events.next()) printer->print(*event);
    printer->finish();
    out.flush();
    say_of(arguments.path, events.notes());
    if (!has_any) say_of(arguments.path, {"no event matches"});
  });
}

void export_event_lines(const Arguments& arguments, const ReadOptions& filter) {
  const recording::StoredRun run = job::require_recording(arguments.path);
  const ReadOptions anchored = job::anchored(filter, job::Source{run});
  write_output(arguments.output, {}, [&](std::ostream& out) {
    render::LineWriter writer{out};
    bool has_any = false;
    const auto notes =
        job::export_lines(run, anchored, [&](const Event& event, const config::LineContext& context) {
          writer.write(event, context);
          has_any = true;
          return out.good();
        });
    out.flush();
    say_of(arguments.path, notes);
    if (!has_any) say_of(arguments.path, {"no event matches"});
  });
}

}  // namespace

int analyze_command(const Arguments& arguments) {
  const bool can_fail = !arguments.fail_on.empty();
  const Severity failing = can_fail ? analysis::parse_severity(arguments.fail_on) : Severity{};
  if (arguments.follows) follow(arguments.path, analysis_of(arguments), arguments.json);
  const Snapshot snapshot = analyze_path(arguments.path, arguments);
  const auto is_idle_limit = [](const std::string& note) { return note.starts_with("the limit for "); };
  if (can_fail && std::ranges::any_of(snapshot.notes, is_idle_limit)) {
    say_of(arguments.path, {"--fail-on cannot pass a limit that was never tried"});
    return bad_usage_or_input;
  }
  if (!arguments.json) {
    std::cout << (arguments.follows ? "\n" : "") << to_string(snapshot);
  } else if (!arguments.follows) {  // whose lines are all anomalies
    render::write_json(
        snapshot, arguments.with_text ? render::JsonParts::with_text : render::JsonParts::report, std::cout);
  }
  if (!can_fail) return 0;
  if (snapshot.worst >= failing) return found_anomalies;
  if (!snapshot.has_gaps && snapshot.events.delivered != 0) return 0;
  say_of(arguments.path,
         {snapshot.has_gaps ? "--fail-on cannot pass data with gaps, which may hide an anomaly"
                            : "--fail-on cannot pass a recording with no events"});
  return bad_usage_or_input;
}

int export_command(const Arguments& arguments) {
  using render::Format;
  const ReadOptions filter = filter_of(arguments);
  const bool is_tensorboard = arguments.format == "tensorboard";
  const Format format = arguments.format == "csv"        ? Format::csv
                        : arguments.format == "perfetto" ? Format::perfetto
                                                         : Format::text;
  if ((arguments.output.empty() || arguments.output == "-") && is_tensorboard)
    throw std::invalid_argument{"TensorBoard's files go into a directory: name it with -o"};
  if (arguments.output.empty() && format == Format::perfetto && isatty(STDOUT_FILENO) != 0)
    throw std::invalid_argument{"a trace is no text: name a file, as in -o run.pftrace"};
  job::naming(arguments.path, [&] {
    if (is_tensorboard) return export_to_tensorboard(arguments, filter);
    arguments.format == "jsonl" ? export_event_lines(arguments, filter)
                                : export_events(arguments, filter, format);
  });
  return 0;
}

int report_command(const Arguments& arguments) {
  const std::vector<std::string> paths = job::runs_in(arguments.paths);
  if (paths.size() > render::most_runs) {
    throw std::invalid_argument{"a report compares " + std::to_string(render::most_runs) +
                                " paths at most; `ringtap compare` takes any number"};
  }
  std::vector<render::Run> runs(paths.size());
  for (std::size_t i = 0; i != runs.size(); ++i) {
    runs[i].snapshot = analyze_path(paths[i], arguments, &runs[i].traces);
    runs[i].name = render::short_name(paths[i], paths);
  }
  const std::string output = arguments.output.empty() ? "report.html" : arguments.output;
  write_output(output, arguments.paths, [&](std::ostream& out) { render::write_page(runs, out); });
  if (output != "-") std::cerr << "ringtap: the report is in " + core::printable(output) + '\n';
  return 0;
}

int compare_command(const Arguments& arguments) {
  const std::vector<std::string> paths = job::runs_in(arguments.paths);
  render::Comparison comparison;
  for (const std::string& path : paths)
    comparison.add(render::short_name(path, paths), analyze_path(path, arguments));
  arguments.json ? comparison.write_json(arguments.with_text, std::cout)
                 : void(std::cout << comparison.text());
  return 0;
}

int top_command(const Arguments& arguments) {
  if (!arguments.is_once && isatty(STDOUT_FILENO) == 0)
    throw std::invalid_argument{"top draws on a terminal; --once prints one frame as plain text"};
  top::Curves curves;
  Follower follower{arguments.path, analysis_of(arguments, &curves)};
  const auto next_frame = [&] {
    follower.poll(arguments.is_once);
    return top::Frame{arguments.path, follower.overview(), curves, std::chrono::system_clock::now()};
  };
  arguments.is_once ? void(std::cout << top::plain_text(next_frame(), top::terminal_size().first))
                    : top::show(next_frame, std::chrono::seconds{1});
  return 0;
}

int recover_command(const Arguments& arguments) {
  return job::naming(arguments.path, [&] {
    if (fs::exists(arguments.path) && !fs::is_directory(arguments.path))
      throw std::runtime_error{"this is a file: name the run's directory"};
    const recording::Recovery recovery = recording::recover(arguments.path, Options{}.shm_directory);
    for (const std::string& sentence : recovery.done) std::cout << sentence << '\n';
    say_of(arguments.path, recovery.failures);
    if (!recovery.failures.empty()) return bad_usage_or_input;
    if (recovery.still_running != 0) {
      std::cout << core::count_of(recovery.still_running, "process is still running, and was",
                                  "processes are still running, and were")
                << " left alone\n";
    } else if (recovery.done.empty()) {
      job::find_recording(arguments.path);  // refuses a path that is not there
      std::cout << "nothing to recover\n";
    }
    return 0;
  });
}

int profile_command(const Arguments& arguments) {
  std::vector<std::string> notes;
  const op::Table table = job::profile(arguments.path, notes);
  say_of(arguments.path, notes);
  write_output(arguments.output, {}, [&](std::ostream& out) { out << table.to_csv(); });
  return 0;
}

int predict_command(const Arguments& arguments) {
  const opmodel::Forecast forecast = job::predict(arguments.path, op::Device::named(arguments.device),
                                                  arguments.table, decimal_mark_of(arguments));
  say_of(arguments.path, forecast.notes);
  arguments.json ? render::write_json(forecast, arguments.with_text, std::cout)
                 : render::write_text(forecast, std::cout);
  return 0;
}

int events_command(const Arguments& arguments) {
  render::list_events(arguments.json, std::cout);
  return 0;
}

}  // namespace ringtap::cli
