// What the module's files share of the interpreter: its lock, its strings, and the package's Python half.
//
// All of the module's state is guarded by the GIL. No thread of the library ever takes it.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <string_view>

namespace ringtap::python {

namespace nb = nanobind;

// For all that may take the GIL anew, as any Python code does. Before 3.14, Python ends a daemon thread that
// does so while the interpreter is ending. To unwind through nanobind would crash the process, so the thread
// stays here, as it does in later versions.
template <class Call>
auto park_if_finalizing(Call call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() noexcept : state_{PyEval_SaveThread()} {}
  ~WithoutGil() {
    park_if_finalizing([this] { PyEval_RestoreThread(state_); });
  }

  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_;
};

// Takes over the result of a call of the C API.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error{};
  return nb::steal(result);
}

template <class... Objects>
nb::object call(nb::handle function, const Objects&... arguments) {
  return checked(park_if_finalizing(
      [&] { return PyObject_CallFunctionObjArgs(function.ptr(), arguments.ptr()..., nullptr); }));
}

// C++ code in the same process may have given a name any bytes.
inline nb::object to_str(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

// Set once, by ringtap/__init__.py, and never released.
struct Hooks {
  nb::handle read_number;   // (value, type, is_wanted) -> a built-in number, a Promise, or None if it is lost
  nb::handle first_emit;    // () -> whether to be called again at the next
  nb::handle decorate;      // (make_context, function) -> function
  nb::handle device_scope;  // (name, device) -> a context manager, or None if the device is the host
  nb::handle experiment;    // a ContextVar that holds an experiment's id
};

inline Hooks hooks;

// Each adds its part to the module.
void bind_events(nb::module_& module);
void bind_values(nb::module_& module);
void bind_sending(nb::module_& module);
void bind_monitor(nb::module_& module);

}  // namespace ringtap::python
