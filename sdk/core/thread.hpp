// Starting a thread that does not disturb the host's signal handling, or depend on its floating-point modes.
#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <thread>

namespace ringtap::core {

// While it lives, this thread takes no signal but faults.
class SignalsBlocked {
 public:
  SignalsBlocked() noexcept;
  ~SignalsBlocked();

  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

// The thread has the first 15 bytes of `name`, takes none of the host's signals, and does not inherit
// its floating-point modes: a host built with -ffast-math flushes subnormals, and some trap on NaN.
std::thread start_thread(const std::string& name, std::function<void()> body);

}  // namespace ringtap::core
