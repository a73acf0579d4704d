// Lines for standard error. This is the only part of ringtap that includes spdlog.
#pragma once

#include <memory>
#include <string_view>

#include <ringtap/event.hpp>

namespace spdlog {
class logger;
}

namespace ringtap::core {

// Not in spdlog's registry, so it neither sees nor changes the host's loggers. For one thread at a time.
class Console {
 public:
  Console();
  ~Console();

  void write(Time time, LogLevel level, std::string_view line);

 private:
  std::unique_ptr<spdlog::logger> logger_;
};

// Tells the user of a problem in ringtap itself. It can block: callers say each thing once.
void warn(std::string_view message) noexcept;

}  // namespace ringtap::core
