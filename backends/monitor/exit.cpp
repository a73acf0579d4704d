#include "monitor/exit.hpp"

#include <unistd.h>

#include <cstdlib>

#include "producer/runtime.hpp"

namespace ringtap::monitor {
namespace {

using core::Runtime;

// Guarded by the runtime's lock, and never destroyed.
std::weak_ptr<detail::Engine>& latest_engine() {
  static auto* const engine = new std::weak_ptr<detail::Engine>;
  return *engine;
}

// Null too for an exit() from a signal handler that interrupted the holder of the runtime's lock.
std::shared_ptr<detail::Engine> live_engine() {
  if (Runtime::is_locked_by_this_thread()) return nullptr;
  auto engine = Runtime::instance().locked([] { return latest_engine().lock(); });
  return engine && !engine->is_orphaned() ? engine : nullptr;
}

void silence() {
  if (const auto engine = live_engine()) engine->silence_users();
}

void stop() {
  silence();
  if (const auto engine = live_engine()) engine->stop();
}

}  // namespace

void watch_exit(const std::shared_ptr<detail::Engine>& engine) {
  [[maybe_unused]] static const int registered = std::atexit(stop);
  Runtime::instance().locked([&] { latest_engine() = engine; });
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
