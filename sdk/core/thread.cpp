#include "core/thread.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <filesystem>
#include <vector>

#include "core/file.hpp"

namespace ringtap::core {
namespace {

// Each counts from within the thread, so that their difference is never more than the threads that exist.
std::atomic<std::uint64_t> threads_started{0};
std::atomic<std::uint64_t> threads_ended{0};

thread_local bool owns_descriptors = false;

// ThreadSanitizer knows one table of descriptors, and would take equal numbers in two for a race.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" __attribute__((weak)) void __tsan_init();

// close_range() is of Linux 5.9. Before that there is only unshare(), which containers often forbid.
bool empty_own_table() {
  constexpr long close_range = 436;    // on every architecture
  constexpr unsigned and_unshare = 2;  // CLOSE_RANGE_UNSHARE
  if (syscall(close_range, 0U, ~0U, and_unshare) == 0) return true;
  const std::filesystem::path folder = "/proc/thread-self/fd";
  if (!exists(folder) || unshare(CLONE_FILES) != 0) return false;
  std::vector<int> copies;
  for (const auto& entry : std::filesystem::directory_iterator{folder})
    copies.push_back(std::stoi(entry.path().filename()));
  for (const int copy : copies) close(copy);
  return true;
}

}  // namespace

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
  return std::thread{[name = name.substr(0, 15), body = std::move(body), inherits_own = owns_descriptors] {
    pthread_setname_np(pthread_self(), name.c_str());
    owns_descriptors = inherits_own;
    std::fesetenv(FE_DFL_ENV);
    ++threads_started;
    body();
    ++threads_ended;
  }};
}

bool leave_hosts_descriptors() noexcept try {
  owns_descriptors = &__tsan_init == nullptr && empty_own_table();
  // So that what a library prints ends up in none of our files.
  for (int stream = 0; owns_descriptors && stream <= STDERR_FILENO; ++stream) open("/dev/null", O_RDWR);
  return owns_descriptors;
} catch (const std::exception&) {
  return false;
}

bool has_own_descriptors() noexcept { return owns_descriptors; }

// The folder has two links, and one for each thread. The first thread stays in it after its end, as a zombie.
std::optional<bool> are_only_own_threads_left() try {
  const std::string status = File{"/proc/self/stat", O_RDONLY}.read(0, 64);
  if (status.compare(status.rfind(')') + 1, 2, " Z") != 0) return false;
  const std::uint64_t started = threads_started.load();
  const std::uintmax_t others = std::filesystem::hard_link_count("/proc/self/task") - 3;
  return others + threads_ended.load() <= started;
} catch (const std::system_error&) {
  return std::nullopt;
}

void forget_parents_threads() noexcept {
  threads_started = 0;
  threads_ended = 0;
}

}  // namespace ringtap::core
