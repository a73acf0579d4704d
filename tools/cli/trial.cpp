// `ringtap overhead -- COMMAND`: runs the command with a file for its timings, and reports on those.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <random>

#include "cli/commands.hpp"
#include "cli/supervise.hpp"
#include "cli/trial_report.hpp"
#include "cli/watches.hpp"
#include "core/text.hpp"

namespace ringtap::cli {
namespace {

using monitor::TrialFile;

// While it lives, the environment names a new TrialFile.
class TemporaryTrial {
 public:
  TemporaryTrial() {
    const std::string_view folder = core::variable("TMPDIR");
    path_ = std::filesystem::absolute(folder.empty() ? "/tmp" : folder) / "ringtap-trial-XXXXXX";
    const int descriptor = mkstemp(path_.data());
    if (descriptor < 0)
      throw std::system_error{errno, std::generic_category(), "cannot make " + core::quote(path_)};
    close(descriptor);
    try {
      const core::File file{path_, O_RDWR};
      file.write(0, std::string(sizeof(TrialFile), '\0'));  // with holes, a full disk would crash the command
      file_ = &TrialFile::map(file);
    } catch (...) {
      unlink(path_.c_str());
      throw;
    }
    file_->magic = TrialFile::own_magic;
    std::ranges::generate(file_->orders, std::mt19937_64{std::random_device{}()});
    setenv(TrialFile::variable, path_.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): there is no other thread
  }

  ~TemporaryTrial() {
    file_->is_over = 1;
    unlink(path_.c_str());
  }

  TemporaryTrial(const TemporaryTrial&) = delete;
  TemporaryTrial& operator=(const TemporaryTrial&) = delete;

  // It stays mapped.
  const TrialFile& file() const noexcept { return *file_; }

 private:
  std::string path_;
  TrialFile* file_ = nullptr;
};

// With --json, the command's output goes to standard error, so that ours is the one object.
Outcome run_beside_report(const Arguments& arguments, const sigset_t& callers_mask) {
  const int output = arguments.json ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
  if (output >= 0) dup2(STDERR_FILENO, STDOUT_FILENO);
  Relay relay{{}};
  const Outcome outcome = supervise(arguments.command, callers_mask, relay, [] {});
  if (output >= 0) {
    dup2(output, STDOUT_FILENO);
    close(output);
  }
  return outcome;
}

}  // namespace

int trial_command(const Arguments& arguments) {
  const sigset_t callers_mask = hold_signals();
  std::optional<TemporaryTrial> trial{std::in_place};
  const TrialFile& file = trial->file();
  say("half of this run's events are left out, so its recording and its metrics lack them. Only its "
      "training loss, NaNs and failures raise alarms. Ctrl-C ends it, and gives the result.");
  const Outcome outcome = run_beside_report(arguments, callers_mask);
  trial.reset();
  accept_signals();

  if (outcome.status != 0) say(sentence_on(arguments.command, outcome));
  int status = outcome.status != 0 ? outcome.status : bad_usage_or_input;
  if (outcome.error == 0) {
    attempt([&] {
      render::Json report = trial_report(file);
      report["status"] = status = outcome.status;
      std::cout << (arguments.json ? render::text_of(report) + '\n' : '\n' + trial_text(report))
                << std::flush;
    });
  }
  share_interruption(outcome);
  return status;
}

}  // namespace ringtap::cli
