// Calling a C function with an anomaly.
#pragma once

#include <ringtap/ringtap.h>
#include <ringtap/anomaly.hpp>

namespace ringtap::c {

struct Callback {
  ringtap_callback function;
  void* context;

  void operator()(const Anomaly& anomaly) const;
};

// Whether this is the thread that calls them. All that a program does on it, it does in a callback.
bool is_callback_thread() noexcept;

}  // namespace ringtap::c
