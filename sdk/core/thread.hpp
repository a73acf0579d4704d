// ringtap's own threads, which keep clear of the host's signals, floating-point modes and descriptors.
#pragma once

#include <csignal>
#include <functional>
#include <optional>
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

// Gives this thread, and those that it starts, an empty table of descriptors of their own. The host can then
// neither close what they open nor get its numbers, and a child of its fork() inherits none of it. What such
// a thread opens, it must also use and close. Returns false if the kernel does not allow it.
bool leave_hosts_descriptors() noexcept;
bool has_own_descriptors() noexcept;

// Whether every thread that still runs is one of ours; nothing if /proc does not say.
std::optional<bool> are_only_own_threads_left();

// In the child of a fork().
void forget_parents_threads() noexcept;

}  // namespace ringtap::core
