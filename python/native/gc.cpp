// The callback that times Python's garbage collections.
//
// A collection can begin at any allocation: inside an emit, or while the package holds one of its locks. So
// this runs no Python code, and goes straight to the thread's ring, past the events that wait for tensors.
#include <chrono>

#include "sending.hpp"

namespace ringtap::python {
namespace {

// Young collections take microseconds, and come up to thousands of times a second. Those that are shorter
// than this are no pause that anybody would notice, and would crowd out the program's own events.
constexpr std::chrono::milliseconds shortest_pause{1};
constexpr long oldest_generation = 2;

// One collection runs at a time.
struct Collection {
  std::uint64_t ticks;
  std::chrono::steady_clock::time_point time;  // only the consumer knows how long a tick is
};

std::optional<Collection> running_collection;
detail::NameId collections_series = 0;
pid_t timed_process = 0;  // a forked child must not start a consumer for a collection alone

bool is_full_collection(PyObject* details) noexcept {
  PyObject* const generation = PyDict_GetItemString(details, "generation");
  return generation != nullptr && PyLong_CheckExact(generation) &&
         PyLong_AsLong(generation) == oldest_generation;
}

void emit_collection(std::uint64_t began) {
  const std::uint64_t end = detail::read_clock();
  if (getpid() != timed_process) return;
  const detail::ExperimentId outer = detail::current_experiment();
  std::optional<WithoutGil> released;
  if (is_blocking) released.emplace();
  detail::set_experiment(0);  // it pauses all of them
  detail::write(detail::scope_event, {0b11, 0b1, {end - began, collections_series}}, end);
  detail::set_experiment(outer);
}

PyObject* time_collection(PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t count,
                          PyObject* /*keywords*/) {
  return guarded([&] {
    if (count != 2 || !PyUnicode_Check(arguments[0]) || !PyDict_Check(arguments[1]))
      throw nb::type_error("the arguments are those of gc.callbacks: a phase and its details");
    const std::optional<Collection> ended = std::exchange(running_collection, std::nullopt);
    if (detail::gate_of(detail::scope_event) != detail::Gate::open) return;
    const auto now = std::chrono::steady_clock::now();
    if (ended) all_collections += now - ended->time;
    if (PyUnicode_CompareWithASCIIString(arguments[0], "start") == 0) {
      running_collection = {detail::read_clock(), now};
    } else if (ended && (now - ended->time >= shortest_pause || is_full_collection(arguments[1]))) {
      emit_collection(ended->ticks);
    }
  });
}

}  // namespace

void bind_gc(nb::module_& module) {
  module.attr("time_collection") =
      make_function(time_collection, "time_collection", "For gc.callbacks: emits the scope gc.", module);
  module.def("collection_seconds", [] { return std::chrono::duration<double>{all_collections}.count(); });
  module.def("prepare_to_time_collections", [] {
    running_collection.reset();
    timed_process = getpid();
    collections_series = detail::intern_series("gc", nullptr, 0);
  });
}

}  // namespace ringtap::python
