// Saying where Python is: which thread makes the training steps, and a scope that is shown and not timed.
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

// For one whose time is taken in another way, as on a device.
class ShownScope {
 public:
  ShownScope() = default;
  ~ShownScope() { show(0); }
  ShownScope(const ShownScope&) = delete;
  ShownScope& operator=(const ShownScope&) = delete;

  // In place of the last. 0 is none.
  void show(detail::NameId series) noexcept {
    if (series_ != 0) detail::close_scope(place_, series_, start_);
    series_ = detail::gate_of(detail::scope_event) == detail::Gate::open ? series : 0;
    if (series_ == 0) return;
    start_ = detail::start_timing();
    place_ = detail::open_scope(series_, start_);
  }

 private:
  detail::NameId series_ = 0;
  unsigned place_ = 0;
  std::uint64_t start_ = 0;
};

}  // namespace ringtap::python
