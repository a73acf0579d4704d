// Telling the user of a problem in ringtap itself, without ever waiting for standard error.
#pragma once

#include <chrono>
#include <string_view>

namespace ringtap::core {

// Call it before any thread could warn or log, so that no fork() falls into the set-up.
void prepare_warnings();

// Queues a line for a thread that exists only while there are lines to write. Callers avoid repeats.
void warn(std::string_view message) noexcept;

// Returns whether all warnings so far were written in time.
bool wait_for_warnings(std::chrono::steady_clock::time_point deadline);

}  // namespace ringtap::core
