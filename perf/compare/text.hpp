// The 51 bytes that the subjects' events with text carry.
#pragma once

#include <string>

namespace ringtap::perf {

// Not a constant, so that its length is known only at run time, as a real message's is.
inline std::string message_text = "out of memory while allocating 2.00 GiB on device 0";

}  // namespace ringtap::perf
