// Tells whether a signal was sent to this process alone, or to its whole job, as a terminal, `timeout` and
// schedulers do. The signal does not say. So an idle process stays in the same group, and is asked.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace ringtap::cli {

// Takes a blocked signal that is pending, or that comes in time. Returns whether there was one.
bool take_signal(int signal, timespec wait = {}) noexcept;

class SignalWitness {
 public:
  // It inherits the caller's blocked signals. To `pkill` it looks like `command`, which ends our own command
  // line, so that it gets a signal when the command does. If it cannot be started, it has seen none.
  // It first calls `close_descriptors`.
  SignalWitness(const std::vector<std::string>& command,
                const std::function<void()>& close_descriptors) noexcept;
  ~SignalWitness();

  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;

  // Whether it has got this signal, or gets it in time. It then forgets it.
  bool has_seen(int signal, std::chrono::milliseconds wait) noexcept;

 private:
  int socket_ = -1;
  pid_t pid_ = -1;
  unsigned questions_ = 0;
};

}  // namespace ringtap::cli
