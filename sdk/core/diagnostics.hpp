// Standard error: lines of the log, and warnings of problems in ringtap itself, which never wait for it.
// This is the only part of ringtap that uses spdlog.
#pragma once

#include <chrono>
#include <memory>
#include <string_view>

#include <ringtap/event.hpp>

namespace ringtap::core {

// Writes lines. It is not in spdlog's registry, so it neither sees nor changes the host's loggers. For one
// thread at a time, and as it can block, never the consumer's or a producer's.
class Console {
 public:
  Console();
  ~Console();

  void write(Time time, LogLevel level, std::string_view line);

 private:
  struct Logger;
  std::unique_ptr<Logger> logger_;
};

// Called when the library loads, so that no fork() falls into the set-up.
void prepare_warnings();

// Queues a line for a thread that exists only while there are lines to write. Callers avoid repeats. An
// `error` has room of its own in the queue, which no flood of warnings can take.
void warn(std::string_view message, LogLevel level = LogLevel::warning) noexcept;

// A thread with descriptors of its own has no standard error, so its warnings wait for this call by another.
void write_warnings() noexcept;

// Returns whether all warnings so far were written in time.
bool wait_for_warnings(std::chrono::steady_clock::time_point deadline);

}  // namespace ringtap::core
