#include "cli/supervise.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "cli/signal_witness.hpp"
#include "core/text.hpp"

namespace ringtap::cli {
namespace {

constexpr int cannot_execute = 126;
constexpr int not_found = 127;
constexpr int killed_by = 128;

int checked(int result) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), "cannot start a process"};
  return result;
}

// All but our own faults, and job control, with which the terminal stops both of us.
sigset_t signals_to_pass_on() noexcept {
  sigset_t signals;
  sigfillset(&signals);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGTSTP, SIGTTIN, SIGTTOU})
    sigdelset(&signals, own);
  return signals;
}

// Many programs take a second SIGTERM or Ctrl-C for "quit now". A scheduler signals a job's processes one by
// one, so the witness gets a moment. `timeout` signals us and then the group, which we may so get twice.
bool has_reached_child(int signal, pid_t child, SignalWitness& witness) noexcept {
  if (!witness.has_seen(signal, std::chrono::milliseconds{100})) return false;
  if (signal < SIGRTMIN && take_signal(signal)) witness.has_seen(signal, {});
  return getpgid(child) == getpgrp();
}

// Sets `error` if the command cannot be run.
pid_t spawn(const std::vector<std::string>& command, const sigset_t& mask, const Relay& relay, int& error) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);

  std::array<int, 2> report{};
  checked(pipe2(report.data(), O_CLOEXEC));
  const auto callers_sigchld = std::signal(SIGCHLD, SIG_DFL);  // ignored, it would leave us no status
  const pid_t child = checked(fork());
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // the one signal that we cannot pass on by hand
    std::signal(SIGCHLD, callers_sigchld);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    relay.connect_command();
    execvp(arguments[0], arguments.data());
    error = errno;
    _exit(write(report[1], &error, sizeof error) > 0 && error == ENOENT ? not_found : cannot_execute);
  }
  close(report[1]);
  if (::read(report[0], &error, sizeof error) <= 0) error = 0;
  close(report[0]);
  return child;
}

// The witness starts after the command: a signal that came before that has reached only us.
int wait_for(pid_t child, const std::vector<std::string>& command, const sigset_t& signals, Relay& relay,
             const std::function<void()>& on_start) {
  SignalWitness witness{command, [&] { relay.close_in_child(); }};
  relay.start();
  on_start();
  for (;;) {
    siginfo_t info{};
    if (sigwaitinfo(&signals, &info) < 0) continue;
    // The terminal's own SIGWINCH reached the command before its pseudo-terminal had the new size.
    const bool is_resized = info.si_signo == SIGWINCH && relay.resize();
    if (info.si_signo != SIGCHLD && (!has_reached_child(info.si_signo, child, witness) || is_resized))
      kill(child, info.si_signo);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) return status;
    }
  }
}

// The kernel kills all in a container when its first process ends. If we do it first, what the command's
// workers leave can still be recovered.
void empty_container() noexcept {
  kill(-1, SIGKILL);
  while (wait(nullptr) > 0) {
  }
}

}  // namespace

std::string how_it_ended(const Outcome& outcome) {
  if (outcome.error != 0) return "could not be run: " + std::generic_category().message(outcome.error);
  if (outcome.signal == 0) return "exited with status " + std::to_string(outcome.status);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread calls it
  return "died of signal " + std::to_string(outcome.signal) + " (" + strsignal(outcome.signal) + ')';
}

std::string sentence_on(const std::vector<std::string>& command, const Outcome& outcome) {
  const std::string name = core::quote(command.front());
  if (outcome.error != 0) return "cannot run " + name + ": " + std::generic_category().message(outcome.error);
  return name + ' ' + how_it_ended(outcome);
}

void share_interruption(const Outcome& outcome) {
  if (outcome.signal == SIGINT && std::signal(SIGINT, SIG_DFL) != SIG_ERR) std::raise(SIGINT);
}

sigset_t hold_signals() noexcept {
  const sigset_t signals = signals_to_pass_on();
  sigset_t callers_mask;
  pthread_sigmask(SIG_BLOCK, &signals, &callers_mask);
  return callers_mask;
}

Outcome supervise(const std::vector<std::string>& command, const sigset_t& callers_mask, Relay& relay,
                  const std::function<void()>& on_start) {
  Outcome outcome;
  const int status = wait_for(spawn(command, callers_mask, relay, outcome.error), command,
                              signals_to_pass_on(), relay, on_start);
  if (getpid() == 1) empty_container();
  outcome.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  outcome.status = outcome.signal != 0 ? killed_by + outcome.signal : WEXITSTATUS(status);
  return outcome;
}

// Those that came meanwhile were meant for the command. And a closed pipe must not cost its exit status.
void accept_signals() {
  sigset_t signals = signals_to_pass_on();
  sigdelset(&signals, SIGPIPE);
  const timespec now{};
  while (sigtimedwait(&signals, nullptr, &now) > 0) {
  }
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace ringtap::cli
