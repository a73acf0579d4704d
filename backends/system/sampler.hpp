// Emitting the machine's figures at intervals, as any other producer would.
#pragma once

#include <memory>

#include <ringtap/sink.hpp>

namespace ringtap::sampling {

// It takes nothing, but needs what a sink has: a thread that may block, and whose end is waited for, as
// exit() must not find it inside the driver.
std::shared_ptr<Sink> make_sampler(std::chrono::milliseconds interval);

}  // namespace ringtap::sampling
