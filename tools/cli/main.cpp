// The `ringtap` command: its arguments and its exit status.
#include <iostream>

#include <CLI/CLI.hpp>

#include "analysis/presets.hpp"
#include "cli/analyze.hpp"
#include "cli/json_report.hpp"
#include "core/text.hpp"
#include "monitor/options.hpp"
#include "table/input_error.hpp"

namespace {

using namespace ringtap;

constexpr int bad_usage_or_input = 2;
constexpr std::size_t most_anomalies = 1'000'000;  // kept in memory, at about 400 bytes each

struct AnalyzeArguments {
  std::string path;
  std::string preset;
  std::string decimal_mark;
  bool json = false;
};

int analyze(const AnalyzeArguments& arguments) {
  // The environment's rules and window apply, so a file is judged as the live run would be.
  const Options live = Options::from_environment();
  Options options{.rules = live.rules, .window = live.window, .history = most_anomalies};
  monitor::validate(options);
  if (!arguments.preset.empty()) options.rules.push_back({"*", analysis::parse_preset(arguments.preset)});
  const auto decimal_mark =
      arguments.decimal_mark.empty() ? std::nullopt : std::optional{arguments.decimal_mark[0]};

  const std::string prefix = "ringtap: " + core::printable(arguments.path) + ": ";
  try {
    const cli::Analysis analysis = cli::analyze_table(arguments.path, options, decimal_mark);
    for (const std::string& note : analysis.notes) std::cerr << prefix << note << '\n';
    if (arguments.json) {
      cli::write_json(analysis, std::cout);
    } else {
      std::cout << to_string(analysis.snapshot);
    }
  } catch (const table::InputError& error) {
    std::cerr << prefix << error.what() << '\n';
    return bad_usage_or_input;
  }
  if (!std::cout.flush()) throw std::runtime_error{"the report could not be written to standard output"};
  return 0;
}

int run(int argc, char** argv) {
  CLI::App app{"Finds anomalies and trends in training runs and services.", "ringtap"};
  app.set_version_flag("--version", "ringtap " RINGTAP_VERSION);
  app.require_subcommand(1);

  AnalyzeArguments arguments;
  CLI::App* command = app.add_subcommand("analyze", "Report on a CSV file: each numeric column is a series");
  command->add_option("path", arguments.path, "The file")->required()->type_name("FILE");
  command->add_flag("--json", arguments.json, "Print one JSON object");
  command->add_option("--preset", arguments.preset, "Watch every series with loss, general, zscore or none")
      ->type_name("NAME");
  command
      ->add_option("--decimal", arguments.decimal_mark,
                   "The decimal mark, . or , where the file leaves it open")
      ->check(CLI::IsMember({".", ","}).description(""))
      ->type_name("MARK");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : bad_usage_or_input;
  }
  return analyze(arguments);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    std::cerr << (message.starts_with("ringtap: ") ? "" : "ringtap: ") << message << '\n';
    return bad_usage_or_input;
  }
}
