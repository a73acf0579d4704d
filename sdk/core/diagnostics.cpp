#include "core/diagnostics.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include "core/thread.hpp"

namespace ringtap::core {
namespace {

// Formatting calls localtime_r(), whose lock fork() does not release: a child made at that moment would
// hang in its own first call. So a fork waits for this.
std::mutex formatting;

// spdlog's own stderr sink goes through stdio. Blocked on a full pipe, it would hold the stream's lock,
// and with it the host's fflush(nullptr) and exit().
class DescriptorSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    // A standard stream outlives exec(). This is a file that the host opened after it had closed that.
    if ((fcntl(STDERR_FILENO, F_GETFD) & FD_CLOEXEC) != 0) return;
    spdlog::memory_buf_t line;
    {
      const std::lock_guard lock{formatting};
      formatter_->format(message, line);
    }
    for (std::size_t done = 0; done != line.size();) {
      const ssize_t written = ::write(STDERR_FILENO, line.data() + done, line.size() - done);
      if (written <= 0) return;  // an error could only be reported here
      done += static_cast<std::size_t>(written);
    }
  }

  void flush_() override {}
};

constexpr std::ptrdiff_t most_waiting = 100;  // of each level

struct Line {
  LogLevel level;
  std::string text;
};

struct Warnings {
  std::mutex mutex;  // never held while writing
  std::condition_variable all_written;
  std::vector<Line> waiting;
  std::size_t left_out = 0;
  bool has_writer = false;
  std::atomic<bool> needs_writer{false};

  // Under the mutex.
  void start_writer() {
    if (has_writer || waiting.empty()) return;
    needs_writer = true;
    if (has_own_descriptors()) return;
    start_thread("ringtap-warn", [this] { write_all(); }).detach();
    has_writer = true;
    needs_writer = false;
  }

  void write_all() noexcept {
    std::unique_lock lock{mutex};
    while (!waiting.empty()) {
      const std::vector<Line> lines = std::exchange(waiting, {});
      const std::size_t more = std::exchange(left_out, 0);
      lock.unlock();
      try {
        Console console;
        const Time now = std::chrono::system_clock::now();
        for (const Line& line : lines) console.write(now, line.level, line.text);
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
    const auto unlock = [] { formatting.unlock(); };
    pthread_atfork([] { formatting.lock(); }, unlock, unlock);
    return new Warnings;
  }();
  return instance;
}

}  // namespace

struct Console::Logger : spdlog::logger {
  using logger::logger;
};

Console::Console() : logger_{std::make_unique<Logger>("ringtap", std::make_shared<DescriptorSink>())} {
  logger_->set_pattern("%Y-%m-%d %H:%M:%S.%e ringtap %l: %v");
  logger_->set_level(spdlog::level::debug);
}

Console::~Console() = default;

void Console::write(Time time, LogLevel level, std::string_view line) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  logger_->log(std::chrono::time_point_cast<spdlog::log_clock::duration>(time), {},
               levels.at(static_cast<std::size_t>(level)), spdlog::string_view_t{line.data(), line.size()});
}

void prepare_warnings() { warnings(); }

void warn(std::string_view message, LogLevel level) noexcept try {
  Warnings& all = *warnings();
  const std::lock_guard lock{all.mutex};
  if (std::ranges::count(all.waiting, level, &Line::level) == most_waiting) {
    ++all.left_out;
  } else {
    all.waiting.push_back({level, std::string{message}});
  }
  all.start_writer();
} catch (const std::exception&) {  // no memory, or no thread: write_warnings() tries again
}

void write_warnings() noexcept try {
  Warnings& all = *warnings();
  if (!all.needs_writer.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock{all.mutex};
  all.start_writer();
} catch (const std::exception&) {  // likewise
}

bool wait_for_warnings(std::chrono::steady_clock::time_point deadline) {
  write_warnings();
  Warnings& all = *warnings();
  std::unique_lock lock{all.mutex};
  return all.all_written.wait_until(lock, deadline, [&] { return !all.has_writer; });
}

}  // namespace ringtap::core
