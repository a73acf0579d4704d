// Lines for standard error. This is the only part of ringtap that includes spdlog.
#pragma once

#include <memory>
#include <string_view>

#include <ringtap/event.hpp>

namespace ringtap::core {

// Not in spdlog's registry, so it neither sees nor changes the host's loggers. For one thread at a
// time, and as it can block, never the consumer's or a producer's.
class Console {
 public:
  Console();
  ~Console();

  // Once a process, before the first line.
  static void watch_forks() noexcept;

  void write(Time time, LogLevel level, std::string_view line);

 private:
  struct Logger;
  std::unique_ptr<Logger> logger_;
};

}  // namespace ringtap::core
