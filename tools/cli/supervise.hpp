// Running a command as if nothing stood between it and its caller, also as a container's first process.
#pragma once

#include <string>
#include <vector>

namespace ringtap::cli {

struct Outcome {
  int status = 0;  // as a shell gives it: 128 and the signal for a death, 126 or 127 if it could not be run
  int signal = 0;  // that killed it
  int error = 0;   // errno, if it could not be run
};

// Passes signals on, and reaps orphans, until the command has ended. Signals then stay blocked, so that
// a second SIGTERM cannot cut short the recovery that follows. Call it with no other thread running.
Outcome supervise(const std::vector<std::string>& command);

// Undoes that.
void accept_signals();

}  // namespace ringtap::cli
