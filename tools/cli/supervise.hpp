// Running a command as if nothing stood between it and its caller, also as a container's first process.
#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include "cli/relay.hpp"

namespace ringtap::cli {

struct Outcome {
  int status = 0;  // as a shell gives it: 128 and the signal for a death, 126 or 127 if it could not be run
  int signal = 0;  // that killed it
  int error = 0;   // errno, if it could not be run
};

// "exited with status 3"
std::string how_it_ended(const Outcome& outcome);

// The same for the user, with the program's name.
std::string sentence_on(const std::vector<std::string>& command, const Outcome& outcome);

// Dies of Ctrl-C if the command has: a shell leaves its loop only then.
void share_interruption(const Outcome& outcome);

// Keeps signals for the command, until accept_signals(): a container's first process would lose one that
// came before the command, and a second SIGTERM would cut short the recovery after it. Returns the mask
// that it found. Call it with no other thread running.
sigset_t hold_signals() noexcept;
void accept_signals();

// Runs the command with that mask and the relay's channels, passes signals on and reaps orphans, until the
// command has ended. `on_start` comes after its last fork(), and may start a thread.
Outcome supervise(const std::vector<std::string>& command, const sigset_t& callers_mask, Relay& relay,
                  const std::function<void()>& on_start);

}  // namespace ringtap::cli
