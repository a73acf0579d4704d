// The event log: one readable line for each event, on standard error.
#pragma once

#include <memory>

#include <ringtap/sink.hpp>

namespace ringtap::sinks {

inline constexpr const char* log_name = "ringtap.logger";

std::shared_ptr<Sink> make_log(LogLevel level, EventPatterns events);

}  // namespace ringtap::sinks
