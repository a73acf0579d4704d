// `ringtap run`: a command with recording on, its job's news as it comes, recovery if it dies, and a summary.
// All goes to standard error.
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include <ringtap/monitor.hpp>

#include "cli/commands.hpp"
#include "cli/supervise.hpp"
#include "cli/watches.hpp"
#include "config/options.hpp"
#include "core/text.hpp"
#include "job/analysis.hpp"
#include "recording/recovery.hpp"
#include "sinks/webhook/webhook.hpp"

namespace ringtap::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* runs_folder = "runs";

// Several jobs may start in one second.
fs::path make_new_directory() {
  const std::string stem = fs::path{runs_folder} / config::utc_stamp(std::chrono::system_clock::now());
  std::error_code error;
  fs::path path = stem;
  for (int attempt = 2; !fs::create_directories(path, error) && !error; ++attempt)
    path = stem + '-' + std::to_string(attempt);
  return path;
}

void recover_and_say(const RunDirectory& directory) {
  const recording::Recovery recovery = recording::recover(directory.path, directory.shm_folder);
  for (const std::string& sentence : recovery.done) say(sentence);
  for (const std::string& sentence : recovery.failures) say(sentence);
}

void summarise(const RunDirectory& directory, const Snapshot& of_output) {
  const std::string path = core::printable(directory.path.native());
  const recording::StoredRun run = directory.open();
  if (run.streams.empty() && of_output.series.empty()) {
    return say("the output showed no series, such as \"loss: 2.5\", and nothing was recorded in " + path +
               ". That takes a directory that can be written, and a ringtap::Monitor whose code names no "
               "directory of its own");
  }
  const Snapshot snapshot = run.streams.empty() ? of_output : job::analyze_recording(run);
  std::cerr << '\n' + to_string(snapshot);
  for (const std::string& note : snapshot.notes) say(note);
  if (!run.streams.empty()) say("the recording is in " + path);
}

// By the program's name alone: its arguments may be secrets.
void post_death(const Options& options, const std::string& program, const Outcome& outcome) {
  Properties process = config::describe_process(options);
  process[config::key::program] = fs::path{program}.filename();
  const std::string problem =
      sinks::post_death(options, process, {how_it_ended(outcome), outcome.status, outcome.signal},
                        std::chrono::steady_clock::now() + Monitor::default_timeout);
  if (!problem.empty()) say("the webhook was not told of that (" + problem + ')');
}

// Makes it the command's RINGTAP_DIR, and recovers what earlier runs left in it.
RunDirectory prepare(const fs::path& path, const Options& options) {
  RunDirectory directory{path, options.shm_directory};
  const fs::path absolute = (fs::absolute(path) / "").parent_path();
  for (const char* variable : {"RINGTAP_DIR", config::followed_variable})
    setenv(variable, absolute.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no thread yet
  attempt([&] {
    if (!directory.open().dead_spools.empty()) recover_and_say(directory);
    for (const auto& stream : directory.open().streams)
      directory.earlier.emplace(config::text_of(stream.properties, config::key::stream));
  });
  return directory;
}

// From the command's start to its end, and until all is told.
Outcome run_and_watch(const Arguments& arguments, const Options& options, const RunDirectory& directory,
                      const sigset_t& callers_mask, WatchedOutput& output) {
  Relay relay{arguments.ignores_output ? Relay::Tap{} : std::bind_front(&WatchedOutput::add, &output)};
  // Into a pipe, Python writes only once it has 8 KiB, which may take an hour.
  if (relay.has_pipe_for_output())
    setenv("PYTHONUNBUFFERED", "1", 0);  // NOLINT(concurrency-mt-unsafe): no thread yet

  const std::string program = fs::path{arguments.command.front()}.filename();
  const auto poster_for = [&](const fs::path& shared) {
    return [&, shared] { return std::make_unique<Poster>(options, shared, program, Poster::For::ranks); };
  };
  const auto is_within_line = [&] { return relay.is_error_within_line(); };
  std::optional<NewsThread> of_ranks;
  std::optional<NewsThread> of_output;
  Outcome outcome = supervise(arguments.command, callers_mask, relay, [&] {
    attempt([&] {  // no other node sees this output, so there is no lock to share
      of_output.emplace(poster_for({}), std::bind_front(&WatchedOutput::poll, &output), is_within_line);
    });
    attempt([&] {
      if (!options.webhook.url.empty()) fs::create_directories(directory.path);  // for the poster's lock
      of_ranks.emplace(poster_for(directory.path), poll_of_ranks(directory), is_within_line);
    });
  });
  const bool is_passed_on = relay.finish(std::chrono::seconds{1});
  if (outcome.status == 0 && relay.has_lost_output()) outcome.status = EXIT_FAILURE;

  if (outcome.error != 0 || outcome.signal != 0) say(sentence_on(arguments.command, outcome));
  attempt([&] { recover_and_say(directory); });
  of_ranks.reset();
  of_output.reset();
  if (outcome.status != 0 && !options.webhook.url.empty())
    attempt([&] { post_death(options, arguments.command.front(), outcome); });
  accept_signals();
  // The relay would wait for a reader that has stopped, and whoever ended the command wants no more of it.
  if (!is_passed_on && (outcome.signal == SIGTERM || outcome.signal == SIGINT)) std::_Exit(outcome.status);
  return outcome;
}

}  // namespace

int run_command(const Arguments& arguments) {
  if (arguments.command.empty())
    throw std::invalid_argument{
        "write the command after two dashes: ringtap run [-o DIR] [-q] -- COMMAND [ARGUMENT...]"};
  const sigset_t callers_mask = hold_signals();
  const Options options = config::resolve({});
  if (!options.webhook.url.empty()) sinks::make_webhook(options);  // refuses a bad URL
  const std::string& named = arguments.output.empty() ? options.directory : arguments.output;
  std::error_code ignored;
  const bool had_runs = fs::exists(runs_folder, ignored);
  const RunDirectory directory = prepare(named.empty() ? make_new_directory() : fs::path{named}, options);

  WatchedOutput output{options, directory};
  const Outcome outcome = run_and_watch(arguments, options, directory, callers_mask, output);
  if (!arguments.is_quiet && outcome.error == 0) attempt([&] { summarise(directory, output.report()); });
  if (named.empty()) {  // rmdir() leaves a directory that has anything in it
    unlink((directory.path / sinks::PostingLock::file_name).c_str());
    rmdir(directory.path.c_str());
    if (!had_runs) rmdir(runs_folder);
  }
  share_interruption(outcome);
  return outcome.status;
}

}  // namespace ringtap::cli
