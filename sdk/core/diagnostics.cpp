#include "core/diagnostics.hpp"

#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/console.hpp"
#include "core/thread.hpp"

namespace ringtap::core {
namespace {

constexpr std::size_t most_waiting = 100;

struct Warnings {
  std::mutex mutex;  // never held while writing
  std::condition_variable all_written;
  std::vector<std::string> waiting;
  std::size_t left_out = 0;
  bool has_writer = false;

  void write_all() noexcept {
    std::unique_lock lock{mutex};
    while (!waiting.empty()) {
      const std::vector<std::string> lines = std::exchange(waiting, {});
      const std::size_t more = std::exchange(left_out, 0);
      lock.unlock();
      try {
        Console console;
        const Time now = std::chrono::system_clock::now();
        for (const std::string& line : lines) console.write(now, LogLevel::warning, line);
        if (more != 0)
          console.write(now, LogLevel::warning, std::to_string(more) + " more warnings were left out");
      } catch (const std::exception&) {  // out of memory, with nowhere left to say so
      }
      lock.lock();
    }
    has_writer = false;
    all_written.notify_all();
  }
};

// Never destroyed. The child of a fork() gets a new one, as the parent's may be locked or have a writer.
Warnings* warnings() {
  static Warnings* const instance = [] {
    pthread_atfork(nullptr, nullptr, [] { new (warnings()) Warnings; });
    Console::watch_forks();
    return new Warnings;
  }();
  return instance;
}

}  // namespace

void prepare_warnings() { warnings(); }

void warn(std::string_view message) noexcept {
  try {
    Warnings& all = *warnings();
    const std::lock_guard lock{all.mutex};
    if (all.waiting.size() == most_waiting) {
      ++all.left_out;
    } else {
      all.waiting.emplace_back(message);
    }
    if (all.has_writer) return;
    start_thread("ringtap-warn", [&all] { all.write_all(); }).detach();
    all.has_writer = true;
  } catch (const std::exception&) {  // no memory, or no thread: the next warning tries again
  }
}

bool wait_for_warnings(std::chrono::steady_clock::time_point deadline) {
  Warnings& all = *warnings();
  std::unique_lock lock{all.mutex};
  return all.all_written.wait_until(lock, deadline, [&] { return !all.has_writer; });
}

}  // namespace ringtap::core
