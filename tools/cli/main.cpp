// The `ringtap` command: its arguments and its exit status.
#include <iostream>
#include <map>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"

namespace {

using namespace ringtap::cli;

// Declares subcommands. Each argument belongs to the one that was declared last.
class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "ringtap " RINGTAP_VERSION);
    app_.require_subcommand(0, 1);  // with a least of 1, a mistyped one would go unnamed
    declare_reports();
    declare_export();
    subcommand("recover", recover_command,
               "Add to a recording what its dead processes left in shared memory");
    add("path", "DIR", args_.path, "A run's directory");
    declare_operators();
    declare_run();
    subcommand("overhead", overhead_command,
               "Measure what an emit costs on this machine, or what ringtap costs a command");
    add_json(false);
    last_->prefix_command()->footer("Then, to measure a program of yours: -- COMMAND [ARGUMENT...]");
    subcommand("events", events_command, "List the built-in events, with their fields and units");
    add_json(false);
  }

  int run(int argc, char** argv) {
    // CLI11 never sees the user's command: it would take its options for ours, and split "[a,b]" in two.
    char** const end = argv + argc;
    const std::string_view name = argc > 1 ? argv[1] : "";
    const bool takes_command = name == "run" || name == "overhead";
    char** const dashes = takes_command ? std::find(argv, end, std::string_view{"--"}) : end;
    try {
      app_.parse(static_cast<int>(dashes - argv), argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : bad_usage_or_input;
    }
    if (dashes != end && app_.remaining(true).empty()) args_.command.assign(dashes + 1, end);
    args_.lacks_command = args_.command.empty() && (dashes != end || !app_.remaining(true).empty());
    if (!app_.get_subcommands().empty()) return commands_.at(app_.get_subcommands().front())(args_);
    std::cerr << "ringtap: name a subcommand\n\n" << app_.help();
    return bad_usage_or_input;
  }

 private:
  void declare_reports() {
    subcommand("analyze", analyze_command,
               "Report on a log, on CSV, JSON or TensorBoard files, or on a recording");
    add("path", "PATH", args_.path, "A run's directory, a file, or - for standard input");
    add_json(true);
    last_->add_flag("-f,--follow", args_.follows,
                    "Print anomalies as they come, until the run ends or Ctrl-C");
    add("--fail-on", "SEVERITY", args_.fail_on,
        "Exit with 1 on an anomaly this bad: low, medium, high or critical");
    add_analysis_options();

    subcommand("report", report_command, "Write what analyze finds as one HTML file, with charts");
    add("paths", "PATH", args_.paths,
        "Anything that analyze reads, or a directory of runs. Several are overlaid");
    add("-o,--output", "FILE", args_.output, "The file to write: report.html");
    add_analysis_options();

    subcommand("compare", compare_command,
               "Print a row for each run: the settings that differ, and the results");
    add("paths", "PATH", args_.paths, "Anything that analyze reads, or a directory of runs");
    add_json(true);
    add_analysis_options();

    subcommand("top", top_command, "Watch a run in the terminal: curves, ranks, requests and incidents");
    add("path", "PATH", args_.path, "A run's directory, or a file. It may still be growing");
    last_->add_flag("--once", args_.is_once, "Print one frame as plain text");
    add_analysis_options();
  }

  void declare_export() {
    subcommand("export", export_command, "Write a recording's events for other tools, merged by time");
    add("path", "DIR", args_.path, "A run's directory");
    const CLI::IsMember formats{{"text", "csv", "jsonl", "perfetto", "tensorboard"}, CLI::ignore_case};
    add("--to", "FORMAT", args_.format, "text (the default), csv, jsonl, perfetto or tensorboard")
        ->transform(formats.description(""));
    add("-o,--output", "PATH", args_.output,
        "A file in place of standard output; for tensorboard, a directory");
    add("--name", "PATTERN", args_.names,
        "Only this event, category or series; * is any text. May be repeated");
    add_period();
  }

  void declare_operators() {
    subcommand("profile", profile_command, "Write the times of a recording's operators as a table");
    add("path", "DIR", args_.path, "A run's directory");
    add("-o,--output", "FILE", args_.output, "A file in place of standard output");

    subcommand("predict", predict_command, "Predict what a workload's operators take, and how surely");
    add("workload", "WORKLOAD", args_.path, "CSV with op, dtype, shapes and perhaps count; or a recording");
    add("--table", "FILE", args_.table,
        "CSV with op, dtype, shapes and latency_us; with none, all is analytic");
    add("--device", "NAME", args_.device, "a100, h100, h200, or a JSON file of your own")->required();
    add_json(true);
    add_decimal_mark();
  }

  void declare_run() {
    subcommand("run", run_command,
               "Run a command, watch the numbers that it prints or records, and print a summary");
    add("-o,--output", "DIR", args_.output, "Where to record: else RINGTAP_DIR, or a new directory in runs/");
    last_->add_flag("-q,--quiet", args_.is_quiet, "Print no summary");
    last_->add_flag("--ignore-output", args_.ignores_output,
                    "Do not read its output: it writes straight to ours");
    last_->prefix_command()->footer("Then: -- COMMAND [ARGUMENT...]");
  }

  void add_analysis_options() {
    add("--preset", "RULE", args_.presets,
        "loss, general, latency, zscore or none for every series; or for some, as in reward=zscore:3");
    add("--limit", "LIMIT", args_.limits,
        "Raise an anomaly past this, as in 'latency:p99>200ms' or 'accuracy<0.5'");
    add("--table", "FILE", args_.table, "Find a recording's slow operators by this table");
    add_decimal_mark();
    add_period();
  }

  void add_period() {
    add("--since", "TIME", args_.since, "From this time on: 2026-03-02T09:15:04 in UTC, or Unix seconds");
    add("--until", "TIME", args_.until, "Before this time");
    add("--last", "DURATION", args_.last, "Only the end of the run: 500ms, 10s, 5min");
  }

  void add_decimal_mark() {
    add("--decimal", "MARK", args_.decimal_mark, "The decimal mark, . or , where the file leaves it open")
        ->check(CLI::IsMember({".", ","}).description(""));
  }

  void add_json(bool can_have_text) {
    CLI::Option* const json = last_->add_flag("--json", args_.json, "Print one JSON object");
    if (can_have_text)
      last_->add_flag("--with-text", args_.with_text, "Put the readable report into the JSON")->needs(json);
  }

  void subcommand(const char* name, Command command, const char* help) {
    commands_[last_ = app_.add_subcommand(name, help)] = command;
  }

  // A name without dashes is required. One with dashes takes one value each time that it is given.
  template <class T>
  CLI::Option* add(const char* name, const char* type, T& value, const char* help) {
    CLI::Option* const option = last_->add_option(name, value, help)->type_name(type);
    return name[0] == '-' ? option->allow_extra_args(false) : option->required();
  }

  CLI::App app_{"Finds anomalies and trends in training runs and services.", "ringtap"};
  CLI::App* last_ = nullptr;
  std::map<const CLI::App*, Command> commands_;
  Arguments args_;
};

}  // namespace

int main(int argc, char** argv) try {
  std::ios::sync_with_stdio(false);
  const int status = Parser{}.run(argc, argv);
  if (!std::cout.flush()) throw std::runtime_error{"the output could not be written"};
  return status;
} catch (const std::exception& error) {
  const std::string_view message = error.what();
  std::cerr << (message.starts_with("ringtap: ") ? "" : "ringtap: ") << message << '\n';
  return bad_usage_or_input;
}
