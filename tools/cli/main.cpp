// The `ringtap` command: its arguments and its exit status.
#include <iostream>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/overhead.hpp"
#include "cli/run.hpp"
#include "render/printers.hpp"

namespace {

using namespace ringtap::cli;

void add_decimal_option(CLI::App* command, Arguments& arguments) {
  command
      ->add_option("--decimal", arguments.decimal_mark,
                   "The decimal mark, . or , where the file leaves it open")
      ->check(CLI::IsMember({".", ","}).description(""))
      ->type_name("MARK");
}

void add_json_flags(CLI::App* command, Arguments& arguments) {
  command->add_flag("--json", arguments.json, "Print one JSON object");
  command->add_flag("--with-text", arguments.with_text, "Put the readable report into the JSON")
      ->needs("--json");
}

void add_analysis_options(CLI::App* command, Arguments& arguments) {
  command
      ->add_option(
          "--preset", arguments.presets,
          "loss, general, latency, zscore or none for every series; or for some, as in reward=zscore:3")
      ->allow_extra_args(false)
      ->type_name("RULE");
  command
      ->add_option("--limit", arguments.limits,
                   "Raise an anomaly past this, as in 'latency:p99>200ms' or 'accuracy<0.5'")
      ->allow_extra_args(false)
      ->type_name("LIMIT");
  command->add_option("--table", arguments.table, "Find a recording's slow operators by this table")
      ->type_name("FILE");
  add_decimal_option(command, arguments);
}

CLI::App* add_analyze(CLI::App& app, Arguments& arguments) {
  CLI::App* command =
      app.add_subcommand("analyze", "Report on a recording, or on CSV, JSON or TensorBoard files");
  command->add_option("path", arguments.path, "A run's directory, a file, or - for standard input")
      ->required()
      ->type_name("PATH");
  add_json_flags(command, arguments);
  command
      ->add_option("--fail-on", arguments.fail_on,
                   "Exit with 1 on an anomaly this bad: low, medium, high or critical")
      ->type_name("SEVERITY");
  add_analysis_options(command, arguments);
  return command;
}

CLI::App* add_report(CLI::App& app, Arguments& arguments) {
  CLI::App* command = app.add_subcommand("report", "Write what analyze finds as one HTML file, with charts");
  command->add_option("paths", arguments.paths, "Anything that analyze reads. Several are overlaid")
      ->required()
      ->type_name("PATH");
  command->add_option("-o,--output", arguments.output, "The file to write: report.html")->type_name("FILE");
  add_analysis_options(command, arguments);
  return command;
}

CLI::App* add_export(CLI::App& app, Arguments& arguments) {
  CLI::App* command =
      app.add_subcommand("export", "Write a recording's events for other tools, merged by time");
  command->add_option("path", arguments.path, "A run's directory")->required()->type_name("DIR");
  command->add_option("--to", arguments.format, "text (the default), csv, jsonl, perfetto or tensorboard")
      ->transform(CLI::IsMember({"text", "csv", "jsonl", "perfetto", "tensorboard"}, CLI::ignore_case)
                      .description(""))
      ->type_name("FORMAT");
  command
      ->add_option("-o,--output", arguments.output,
                   "A file in place of standard output; for tensorboard, a directory")
      ->type_name("PATH");
  command
      ->add_option("--name", arguments.names,
                   "Only this event, category or series; * is any text. May be repeated")
      ->allow_extra_args(false)
      ->type_name("PATTERN");
  command
      ->add_option("--since", arguments.since,
                   "From this time on: 2026-03-02T09:15:04 in UTC, or Unix seconds")
      ->type_name("TIME");
  command->add_option("--until", arguments.until, "Before this time")->type_name("TIME");
  command->add_option("--last", arguments.last, "Only the end of the run: 500ms, 10s, 5min")
      ->type_name("DURATION");
  return command;
}

CLI::App* add_recover(CLI::App& app, Arguments& arguments) {
  CLI::App* command =
      app.add_subcommand("recover", "Add to a recording what its dead processes left in shared memory");
  command->add_option("path", arguments.path, "A run's directory")->required()->type_name("DIR");
  return command;
}

CLI::App* add_profile(CLI::App& app, Arguments& arguments) {
  CLI::App* command = app.add_subcommand("profile", "Write the times of a recording's operators as a table");
  command->add_option("path", arguments.path, "A run's directory")->required()->type_name("DIR");
  command->add_option("-o,--output", arguments.output, "A file in place of standard output")
      ->type_name("FILE");
  return command;
}

CLI::App* add_predict(CLI::App& app, Arguments& arguments) {
  CLI::App* command =
      app.add_subcommand("predict", "Predict what a workload's operators take, and how surely");
  command
      ->add_option("workload", arguments.path, "CSV with op, dtype, shapes and perhaps count; or a recording")
      ->required()
      ->type_name("WORKLOAD");
  command
      ->add_option("--table", arguments.table,
                   "CSV with op, dtype, shapes and latency_us; with none, all is analytic")
      ->type_name("FILE");
  command->add_option("--device", arguments.device, "a100, h100, h200, or a JSON file of your own")
      ->required()
      ->type_name("NAME");
  add_json_flags(command, arguments);
  add_decimal_option(command, arguments);
  return command;
}

void add_run(CLI::App& app, RunRequest& request) {
  CLI::App* command =
      app.add_subcommand("run", "Run a command with recording on, recover if it dies, and print a summary");
  command
      ->add_option("-o,--output", request.directory,
                   "Where to record: else RINGTAP_DIR, or a new directory in runs/")
      ->type_name("DIR");
  command->add_flag("-q,--quiet", request.is_quiet, "Print no summary");
  command->prefix_command();
  command->footer("Then: -- COMMAND [ARGUMENT...]");
}

int run(int argc, char** argv) {
  CLI::App app{"Finds anomalies and trends in training runs and services.", "ringtap"};
  app.set_version_flag("--version", "ringtap " RINGTAP_VERSION);
  app.require_subcommand(0, 1);  // with a least of 1, a mistyped one would go unnamed
  Arguments arguments;
  RunRequest request;
  const CLI::App* analyze = add_analyze(app, arguments);
  const CLI::App* report = add_report(app, arguments);
  const CLI::App* export_events = add_export(app, arguments);
  const CLI::App* recover = add_recover(app, arguments);
  const CLI::App* profile = add_profile(app, arguments);
  const CLI::App* predict = add_predict(app, arguments);
  add_run(app, request);
  CLI::App* overhead = app.add_subcommand("overhead", "Measure what an emit costs on this machine");
  overhead->add_flag("--json", arguments.json, "Print one JSON object");
  CLI::App* events = app.add_subcommand("events", "List the built-in events, with their fields and units");
  events->add_flag("--json", arguments.json, "Print one JSON object");

  // The parser never sees the command: it would take its options for ours, and split "[a,b]" in two.
  char** const end = argv + argc;
  char** const dashes =
      argc > 1 && std::string_view{argv[1]} == "run" ? std::find(argv, end, std::string_view{"--"}) : end;
  if (dashes != end) request.command.assign(dashes + 1, end);
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : bad_usage_or_input;
  }

  if (app.get_subcommands().empty()) {
    std::cerr << "ringtap: name a subcommand\n\n" << app.help();
    return bad_usage_or_input;
  }
  if (*analyze) return analyze_command(arguments);
  if (*report) return report_command(arguments);
  if (*export_events) return export_command(arguments);
  if (*events || *overhead) {
    (*events ? ringtap::render::list_events : report_overhead)(arguments.json, std::cout);
    return 0;
  }
  if (*profile) return profile_command(arguments);
  if (*predict) return predict_command(arguments);
  if (*recover) return recover_command(arguments);
  if (request.command.empty() || !app.remaining(true).empty())
    throw std::invalid_argument{
        "write the command after two dashes: ringtap run [-o DIR] [-q] -- COMMAND [ARGUMENT...]"};
  return run_recorded(request);
}

}  // namespace

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  try {
    const int status = run(argc, argv);
    if (!std::cout.flush()) throw std::runtime_error{"the output could not be written"};
    return status;
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    std::cerr << (message.starts_with("ringtap: ") ? "" : "ringtap: ") << message << '\n';
    return bad_usage_or_input;
  }
}
