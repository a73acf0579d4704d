// Which thread makes the training steps, so that a stall has its stack.
#pragma once

#include "event_builder.hpp"

namespace ringtap::python {

struct Stepping {
  const EventKind* step = nullptr;
  const EventKind* parts = nullptr;
  unsigned long thread = 0;  // as threading.get_ident() gives it
  std::uint64_t steps = 0;   // that Python has emitted
};

inline Stepping stepping;

inline void note_if_step(const EventKind& kind) noexcept {
  if (&kind != stepping.step && &kind != stepping.parts) return;
  stepping.thread = PyThread_get_thread_ident();
  stepping.steps += &kind == stepping.step ? 1 : 0;
}

}  // namespace ringtap::python
