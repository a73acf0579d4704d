#include "core/diagnostics.hpp"

#include <array>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace ringtap::core {

Console::Console()
    : logger_{
          std::make_unique<spdlog::logger>("ringtap", std::make_shared<spdlog::sinks::stderr_sink_st>())} {
  logger_->set_pattern("%Y-%m-%d %H:%M:%S.%e ringtap %l: %v");
  logger_->set_level(spdlog::level::debug);
  logger_->set_error_handler([](const std::string& /*error*/) {});  // it would go to standard error too
}

Console::~Console() = default;

void Console::write(Time time, LogLevel level, std::string_view line) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  logger_->log(std::chrono::time_point_cast<spdlog::log_clock::duration>(time), {},
               levels.at(static_cast<std::size_t>(level)), spdlog::string_view_t{line.data(), line.size()});
}

void warn(std::string_view message) noexcept {
  try {
    Console{}.write(std::chrono::system_clock::now(), LogLevel::warning, message);
  } catch (const std::exception&) {  // out of memory, with nowhere left to say so
  }
}

}  // namespace ringtap::core
