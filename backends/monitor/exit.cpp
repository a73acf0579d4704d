#include "monitor/exit.hpp"

#include <unistd.h>

#include <cstdlib>

#include "monitor/run.hpp"
#include "producer/runtime.hpp"

namespace ringtap::monitor {
namespace {

using core::Runtime;

// Null too for an exit() from a signal handler that interrupted the holder of the runtime's lock.
std::shared_ptr<detail::Run> latest_run() {
  return Runtime::is_locked_by_this_thread() ? nullptr : detail::Run::latest();
}

void silence() {
  const auto run = latest_run();
  if (detail::Engine* engine = run ? run->engine() : nullptr) engine->prepare_for_exit();
}

void stop() {
  silence();
  const auto run = latest_run();
  if (detail::Engine* engine = run ? run->end() : nullptr) engine->stop(Monitor::default_timeout);
}

}  // namespace

void watch_exit(bool uses_network) {
  // Under the lock, so that no fork() finds a static half made.
  Runtime::instance().locked([&] {
    [[maybe_unused]] static const int registered = std::atexit(stop);
    // OpenSSL has by now registered its own clean-up, and what is registered later runs earlier.
    if (uses_network) {
      [[maybe_unused]] static const int registered_again = std::atexit(stop);
    }
  });
}

void silence_early_at_exit() {
  // exit() destroys its own thread's thread_local objects before any static, and the main thread's are
  // destroyed by nothing else.
  if (gettid() == getpid()) {
    static thread_local const struct Sentinel {
      ~Sentinel() { silence(); }
    } sentinel;
  }
  // For an exit() on another thread. Registrations cannot be taken back, so their number is bounded.
  constexpr int most_registrations = 256;
  static std::atomic<int> registrations{0};
  if (registrations.load() < most_registrations && std::atexit(silence) == 0) ++registrations;
}

}  // namespace ringtap::monitor
