// From an EventBuilder to a ring. An event whose tensors are still on a device is held, and so is every later
// event of its thread, which keeps their order. They keep their times too.
#pragma once

#include "event_builder.hpp"

namespace ringtap::python {

// Before any emit: in a worker, the first makes its Monitor.
void prepare_to_emit();

// The id to emit under, or 0 if the event is off.
detail::EventId admit(EventKind& kind);

// Does nothing with one that is off. Under Overflow::block it waits without the GIL, and Ctrl-C ends that.
void send(EventBuilder& builder);

// Whether there is room for one more event to be held, or there will be after a wait.
bool can_hold() noexcept;

// That of the running context: a thread, or a task of asyncio.
detail::ExperimentId context_experiment();

// Whether the Monitor has Overflow::block.
inline bool is_blocking = false;

// For a call that emits by itself: its events belong to the context's experiment.
template <class Call>
auto in_context(Call emit) {
  struct Restore {
    detail::ExperimentId outer = detail::current_experiment();
    ~Restore() { detail::set_experiment(outer); }
  } const restore;
  detail::set_experiment(context_experiment());
  std::optional<WithoutGil> released;
  if (is_blocking) released.emplace();
  return emit();
}

// For functions that Python calls directly, without nanobind's dispatcher. `work` returns an object, or
// nothing for None.
template <class Work>
PyObject* guarded(Work work) {
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      Py_RETURN_NONE;
    } else {
      return work().release().ptr();
    }
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const nb::builtin_exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
  return nullptr;
}

// Such a function, with keywords. Python's interpreter has an instruction for calling just these.
using FastCall = PyObject* (*)(PyObject* self, PyObject* const* arguments, Py_ssize_t positional,
                               PyObject* keywords);
nb::object make_function(FastCall body, std::string name, std::string doc, nb::handle self);

}  // namespace ringtap::python
