#include "cli/commands.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "analysis/rules.hpp"
#include "analysis/series_names.hpp"
#include "cli/export.hpp"
#include "cli/json_report.hpp"
#include "cli/recover.hpp"
#include "cli/replay.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "monitor/options.hpp"
#include "simd/kernels.hpp"

namespace ringtap::cli {
namespace {

namespace fs = std::filesystem;

void say(const Arguments& arguments, const std::vector<std::string>& sentences) {
  for (const std::string& sentence : sentences)
    std::cerr << "ringtap: " + core::printable(arguments.path) + ": " + sentence + '\n';
}

// Errors in the input gain its path.
template <class Work>
int with_input(const Arguments& arguments, Work work) {
  try {
    const int status = work();
    if (!std::cout.flush()) throw std::runtime_error{"the output could not be written"};
    return status;
  } catch (const fs::filesystem_error& error) {
    say(arguments, {error.code().message()});
  } catch (const std::runtime_error& error) {
    say(arguments, {error.what()});
  }
  return bad_usage_or_input;
}

void require_existing(const fs::path& path) {
  if (!fs::exists(path)) throw std::system_error{std::make_error_code(std::errc::no_such_file_or_directory)};
}

recording::StoredRun open_recording(const fs::path& path, const Options& environment) {
  recording::StoredRun run = recording::open_run(path, environment.shm_directory);
  if (!run.streams.empty() || !run.dead_spools.empty() || !run.live_spools.empty()) return run;
  require_existing(path);
  throw std::runtime_error{"there is no recording (a *.ringtap file) in this directory itself"};
}

Analysis analyze(const Arguments& arguments, const Options& options) {
  if (arguments.path != "-" && (recording::is_recording(arguments.path) || !fs::exists(arguments.path))) {
    const char* window = std::getenv("RINGTAP_WINDOW");  // NOLINT(concurrency-mt-unsafe)
    const bool has_window = window != nullptr && !core::trim(window).empty();
    return analyze_recording(
        open_recording(arguments.path, options),
        {options.rules, options.limits, has_window ? std::optional{options.window} : std::nullopt});
  }
  return analyze_table(
      arguments.path, {.rules = options.rules, .limits = options.limits, .window = options.window},
      arguments.decimal_mark.empty() ? std::nullopt : std::optional{arguments.decimal_mark[0]});
}

// Returns whether there is one.
template <class Setting>
bool note_unmatched(const std::vector<Setting>& settings, const char* what, Analysis& result) {
  const std::size_t notes = result.notes.size();
  for (const Setting& setting : settings) {
    const auto matches = [&](const SeriesSummary& series) {
      return analysis::covers(setting.series, series.name);
    };
    if (std::ranges::none_of(result.snapshot.series, matches))
      result.notes.push_back(std::string{"the "} + what + " for " + core::quote(setting.series) +
                             " matches no series");
  }
  return result.notes.size() != notes;
}

Filter parse_filter(const Arguments& arguments) {
  Filter filter{arguments.names};
  if (!arguments.since.empty()) filter.since = parse_time(arguments.since);
  if (!arguments.until.empty()) filter.until = parse_time(arguments.until);
  if (!arguments.last.empty()) filter.last = parse_duration(arguments.last);
  if (filter.until < filter.since) throw std::invalid_argument{"--until is before --since"};
  return filter;
}

}  // namespace

int analyze_command(const Arguments& arguments) {
  // The environment applies first, so a file is judged as the live run would be.
  Options options = Options::from_environment();
  monitor::validate({.window = options.window});
  simd::kernels();  // refuses a bad RINGTAP_SIMD
  for (const std::string& rule : arguments.presets)
    options.rules.push_back(analysis::parse_rule(rule.find('=') != std::string::npos ? rule : "*=" + rule));
  for (const std::string& limit : arguments.limits) options.limits.push_back(analysis::parse_limit(limit));
  const bool can_fail = !arguments.fail_on.empty();
  const Severity failing = can_fail ? analysis::parse_severity(arguments.fail_on) : Severity{};

  return with_input(arguments, [&] {
    Analysis analysis = analyze(arguments, options);
    note_unmatched(options.rules, "rule", analysis);
    const bool has_idle_limit = note_unmatched(options.limits, "limit", analysis);
    say(arguments, analysis.notes);
    if (has_idle_limit && can_fail)
      throw std::runtime_error{"--fail-on cannot pass a limit that was never tried"};
    if (arguments.json) {
      write_json(analysis, std::cout);
    } else {
      std::cout << to_string(analysis.snapshot);
    }
    return can_fail && analysis.worst >= failing ? found_anomalies : 0;
  });
}

int export_command(const Arguments& arguments) {
  const Options environment = Options::from_environment();
  const Filter filter = parse_filter(arguments);
  const Format format = arguments.format == "csv"     ? Format::csv
                        : arguments.format == "jsonl" ? Format::jsonl
                                                      : Format::text;
  return with_input(arguments, [&] {
    if (fs::exists(arguments.path) && !recording::is_recording(arguments.path))
      throw std::runtime_error{"this is no recording: name a run's directory, or one of its *.ringtap files"};
    const std::vector<std::string> notes =
        export_events(open_recording(arguments.path, environment), filter, format, std::cout);
    std::cout.flush();
    say(arguments, notes);
    return 0;
  });
}

int recover_command(const Arguments& arguments) {
  const Options environment = Options::from_environment();
  return with_input(arguments, [&] {
    if (fs::exists(arguments.path) && !fs::is_directory(arguments.path))
      throw std::runtime_error{"this is a file: name the run's directory"};
    const Recovery recovery = recover(arguments.path, environment.shm_directory);
    for (const std::string& sentence : recovery.done) std::cout << sentence << '\n';
    say(arguments, recovery.failures);
    if (!recovery.failures.empty()) return bad_usage_or_input;
    if (recovery.still_running != 0) {
      std::cout << core::count_of(recovery.still_running, "process is still running, and was",
                                  "processes are still running, and were")
                << " left alone\n";
    } else if (recovery.done.empty()) {
      require_existing(arguments.path);
      std::cout << "nothing to recover\n";
    }
    return 0;
  });
}

}  // namespace ringtap::cli
