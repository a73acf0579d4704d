#include "core/console.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <mutex>

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

namespace ringtap::core {
namespace {

// Formatting calls localtime_r(), whose lock fork() does not release: a child made at that moment would
// hang in its own first call. So a fork waits for this.
std::mutex formatting;

// spdlog's own stderr sink goes through stdio. Blocked on a full pipe, it would hold the stream's lock,
// and with it the host's fflush(nullptr) and exit().
class DescriptorSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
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

}  // namespace

struct Console::Logger : spdlog::logger {
  using logger::logger;
};

Console::Console() : logger_{std::make_unique<Logger>("ringtap", std::make_shared<DescriptorSink>())} {
  logger_->set_pattern("%Y-%m-%d %H:%M:%S.%e ringtap %l: %v");
  logger_->set_level(spdlog::level::debug);
}

Console::~Console() = default;

void Console::watch_forks() noexcept {
  const auto unlock = [] { formatting.unlock(); };
  pthread_atfork([] { formatting.lock(); }, unlock, unlock);
}

void Console::write(Time time, LogLevel level, std::string_view line) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  logger_->log(std::chrono::time_point_cast<spdlog::log_clock::duration>(time), {},
               levels.at(static_cast<std::size_t>(level)), spdlog::string_view_t{line.data(), line.size()});
}

}  // namespace ringtap::core
