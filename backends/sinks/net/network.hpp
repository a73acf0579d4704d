// Getting at the network library, which is loaded when it is first wanted.
#pragma once

#include "sinks/net/transport.hpp"

namespace ringtap::sinks {

// The first call takes the dynamic loader's lock, so it must not be made under the runtime's.
// Throws std::runtime_error if this build has no such library.
const net::Transport& network();

}  // namespace ringtap::sinks
