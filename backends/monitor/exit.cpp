// What happens to a Monitor that is alive at exit().
//
// exit() unwinds no stack, and destroys statics in the reverse order of their making. So there are two
// steps. As early as can be, users' handlers are silenced: what they captured may be about to die. As
// late as can be, the run is ended, so that what static destructors emit is still delivered.
//
// A process also exits when its last thread ends, as in the child of a fork() by a thread other than the main
// one. Our threads must not keep it from that.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "core/thread.hpp"
#include "monitor/run.hpp"
#include "producer/runtime.hpp"

namespace ringtap::inline RINGTAP_ABI::detail {
namespace {

using core::Runtime;

// Null too for an exit() from a signal handler that interrupted the holder of the runtime's lock.
std::shared_ptr<Run> run_at_exit() { return Runtime::is_locked_by_this_thread() ? nullptr : Run::latest(); }

void silence() {
  const auto run = run_at_exit();
  if (Engine* engine = run ? run->engine() : nullptr) engine->prepare_for_exit();
}

void stop() {
  silence();
  const auto run = run_at_exit();
  if (Engine* engine = run ? run->end() : nullptr) engine->stop(Monitor::default_timeout);
}

std::atomic<bool> has_had_monitor{false};
pthread_key_t first_thread_key;

void exit_with_last_thread() {
  constexpr std::chrono::milliseconds longest_nap{500};
  for (std::chrono::milliseconds nap{1};; nap = std::min(2 * nap, longest_nap)) {
    std::this_thread::sleep_for(nap);
    const std::optional<bool> is_over = core::are_only_own_threads_left();
    if (!is_over) return;
    if (*is_over) std::exit(0);  // NOLINT(concurrency-mt-unsafe): as the C library would
  }
}

bool is_main_thread() noexcept { return syscall(SYS_gettid) == getpid(); }  // gettid() is of glibc 2.30

void on_first_threads_end(void* /*value*/) try {
  if (has_had_monitor && is_main_thread()) core::start_thread("ringtap-exit", exit_with_last_thread).detach();
} catch (const std::exception&) {  // no thread to be had
}

__attribute__((constructor)) void watch_first_thread() {
  const auto watch = [] { pthread_setspecific(first_thread_key, &first_thread_key); };
  if (pthread_key_create(&first_thread_key, on_first_threads_end) != 0) return;
  watch();
  pthread_atfork(nullptr, nullptr, watch);
}

}  // namespace

void watch_exit(bool uses_network) {
  has_had_monitor = true;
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
  if (is_main_thread()) {
    static thread_local const struct Sentinel {
      ~Sentinel() { silence(); }
    } sentinel;
  }
  // For an exit() on another thread. Registrations cannot be taken back, so their number is bounded.
  constexpr int most_registrations = 256;
  static std::atomic<int> registrations{0};
  if (registrations.load() < most_registrations && std::atexit(silence) == 0) ++registrations;
}

}  // namespace ringtap::inline RINGTAP_ABI::detail
