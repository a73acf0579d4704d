#include "core/thread.hpp"

#include <pthread.h>

#include <cfenv>

namespace ringtap::core {

SignalsBlocked::SignalsBlocked() noexcept {
  sigset_t all;
  sigfillset(&all);
  // A fault in a handler must still reach the host's crash reporter.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
  pthread_sigmask(SIG_BLOCK, &all, &before_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

// A new thread inherits its creator's mask, so there is no moment in which it could take a signal.
std::thread start_thread(const std::string& name, std::function<void()> body) {
  const SignalsBlocked blocked;
  return std::thread{[name = name.substr(0, 15), body = std::move(body)] {
    pthread_setname_np(pthread_self(), name.c_str());
    std::fesetenv(FE_DFL_ENV);
    body();
  }};
}

}  // namespace ringtap::core
