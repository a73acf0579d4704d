// `ringtap run`: a command with recording on, its job's news as it comes, recovery if it dies, and a summary.
// All goes to standard error.
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <future>
#include <iostream>
#include <set>

#include <ringtap/monitor.hpp>

#include "cli/announcer.hpp"
#include "cli/commands.hpp"
#include "cli/supervise.hpp"
#include "config/options.hpp"
#include "core/text.hpp"
#include "core/thread.hpp"
#include "job/analysis.hpp"
#include "job/following.hpp"
#include "recording/recovery.hpp"
#include "sinks/webhook/webhook.hpp"

namespace ringtap::cli {
namespace {

namespace fs = std::filesystem;

void say(const std::string& sentence) { std::cerr << "ringtap: " + sentence + '\n'; }

// Several jobs may start in one second.
fs::path make_new_directory() {
  const std::string stem = "runs/" + config::utc_stamp(std::chrono::system_clock::now());
  std::error_code error;
  fs::path path = stem;
  for (int attempt = 2; !fs::create_directories(path, error) && !error; ++attempt)
    path = stem + '-' + std::to_string(attempt);
  return path;
}

void recover_and_say(const fs::path& directory, const fs::path& shm_folder) {
  const recording::Recovery recovery = recording::recover(directory, shm_folder);
  for (const std::string& sentence : recovery.done) say(sentence);
  for (const std::string& sentence : recovery.failures) say(sentence);
}

std::string name_of(const Properties& process) {
  return std::string{config::text_of(process, config::key::stream)};
}

void summarise(const fs::path& directory, const fs::path& shm_folder, const std::set<std::string>& earlier) {
  recording::StoredRun run = recording::open_run(directory, shm_folder);
  std::erase_if(run.streams,
                [&](const auto& stream) { return earlier.contains(name_of(stream.properties)); });
  if (run.streams.empty()) {
    return say("nothing was recorded in " + core::printable(directory.native()) +
               ". That takes a directory that can be written, and a ringtap::Monitor whose code names no "
               "directory of its own");
  }
  const Snapshot snapshot = job::analyze_recording(run);
  std::cerr << '\n' + to_string(snapshot);
  for (const std::string& note : snapshot.notes) say(note);
  say("the recording is in " + core::printable(directory.native()));
}

std::string how_it_ended(const Outcome& outcome) {
  if (outcome.error != 0) return "could not be run: " + std::generic_category().message(outcome.error);
  if (outcome.signal == 0) return "exited with status " + std::to_string(outcome.status);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread calls it
  return "died of signal " + std::to_string(outcome.signal) + " (" + strsignal(outcome.signal) + ')';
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

// A fault of ours neither keeps the command from running nor changes its status.
template <class Step>
void attempt(Step step) {
  try {
    step();
  } catch (const std::exception& error) {
    say(core::printable(error.what()));
  }
}

// Tells what the job's ranks find, and what only all of them together show, while the command runs. Any
// other process speaks for itself.
class JobWatch {
 public:
  JobWatch(const Options& options, const fs::path& directory, const std::string& program,
           const std::set<std::string>& earlier)
      : job_{job::follow_recording(directory, analysis_, {},
                                   [&earlier](const Properties& process) {
                                     return process.contains(config::key::rank) &&
                                            !earlier.contains(name_of(process));
                                   })},
        thread_{core::start_thread("ringtap-follow", [=, this] {
          attempt([&] { run(Poster{options, directory, program, Poster::For::ranks}); });
        })} {}

  // What is left is told first.
  ~JobWatch() {
    end_.set_value();
    thread_.join();
  }
  JobWatch(const JobWatch&) = delete;
  JobWatch& operator=(const JobWatch&) = delete;

 private:
  // If it throws, the poster's lock is free, and the ranks post for themselves.
  void run(Poster&& poster) {
    poster.post({});
    for (bool is_last = false; !is_last;) {
      is_last = has_ended_.wait_for(between_polls) == std::future_status::ready;
      const std::vector<Anomaly> news = job_->poll(job::Following::Clock::now(), is_last);
      poster.post(news);
      for (const Anomaly& each : news) {
        if (each.severity >= Severity::medium) std::cerr << "ringtap: " + lines_of(each);
      }
    }
  }

  const AnalyzeOptions analysis_;
  const std::unique_ptr<job::Following> job_;
  std::promise<void> end_;
  const std::future<void> has_ended_ = end_.get_future();
  std::thread thread_;
};

}  // namespace

int run_command(const Arguments& arguments) {
  if (arguments.command.empty())
    throw std::invalid_argument{
        "write the command after two dashes: ringtap run [-o DIR] [-q] -- COMMAND [ARGUMENT...]"};
  const sigset_t callers_mask = hold_signals();
  const Options options = config::resolve({});
  if (!options.webhook.url.empty()) sinks::make_webhook(options);  // refuses a bad URL
  const std::string& named = arguments.output.empty() ? options.directory : arguments.output;
  const fs::path directory = named.empty() ? make_new_directory() : fs::path{named};
  const fs::path absolute = (fs::absolute(directory) / "").parent_path();
  for (const char* variable : {"RINGTAP_DIR", config::followed_variable})
    setenv(variable, absolute.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no thread yet

  std::set<std::string> earlier;
  attempt([&] {
    const recording::StoredRun before = recording::open_run(directory, options.shm_directory);
    if (!before.dead_spools.empty()) recover_and_say(directory, options.shm_directory);
    for (const auto& stream : recording::open_run(directory, options.shm_directory).streams)
      earlier.insert(name_of(stream.properties));
  });

  std::optional<JobWatch> watch;
  const Outcome outcome = supervise(arguments.command, callers_mask, [&] {
    attempt([&] {
      if (!options.webhook.url.empty()) fs::create_directories(directory);  // for the poster's lock
      watch.emplace(options, directory, fs::path{arguments.command.front()}.filename(), earlier);
    });
  });
  const std::string name = core::quote(arguments.command.front());
  if (outcome.error != 0) say("cannot run " + name + ": " + std::generic_category().message(outcome.error));
  if (outcome.signal != 0) say(name + ' ' + how_it_ended(outcome));
  attempt([&] { recover_and_say(directory, options.shm_directory); });
  watch.reset();
  if (outcome.status != 0 && !options.webhook.url.empty())
    attempt([&] { post_death(options, arguments.command.front(), outcome); });
  accept_signals();
  if (!arguments.is_quiet && outcome.error == 0)
    attempt([&] { summarise(directory, options.shm_directory, earlier); });
  if (named.empty()) unlink((directory / sinks::PostingLock::file_name).c_str());
  if (named.empty()) rmdir(directory.c_str());  // if nothing is in it
  return outcome.status;
}

}  // namespace ringtap::cli
