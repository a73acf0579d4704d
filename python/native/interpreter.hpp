// What the module's files share of the interpreter: its lock, its strings, and the package's Python half.
//
// The module's global state is guarded by the GIL. No thread of the library ever takes it, but those that
// the package starts for its own Python code.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <ringtap/anomaly.hpp>
#include <ringtap/fields.hpp>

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

// For a thread that Python did not start. `work` must not throw, and is not called once Python has ended.
template <class Work>
void with_gil(Work work) {
  park_if_finalizing([&] {
    if (Py_IsInitialized() == 0) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    work();
    PyGILState_Release(state);
  });
}

class WithoutGil {
 public:
  WithoutGil() noexcept { release(); }
  ~WithoutGil() { acquire(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  static void release() noexcept { state = PyEval_SaveThread(); }
  static void acquire() {
    park_if_finalizing([] { PyEval_RestoreThread(state); });
  }

 private:
  static inline thread_local PyThreadState* state = nullptr;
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

// For a function of the C API that may run Python code, as PyObject_Str does.
template <class Function, class... Objects>
nb::object call_api(Function* function, const Objects&... arguments) {
  return checked(park_if_finalizing([&] { return function(arguments.ptr()...); }));
}

// The next two are on the emit path, so they take the shorter way where the build is not for the stable ABI.
inline double float_value(PyObject* number) noexcept {
#if defined(Py_LIMITED_API)
  return PyFloat_AsDouble(number);
#else
  return PyFloat_AS_DOUBLE(number);
#endif
}

// Of a ContextVar; None if it is not set.
inline nb::object context_value(nb::handle variable) {
#if defined(Py_LIMITED_API)
  static PyObject* const get = nb::object{variable.type().attr("get")}.release().ptr();
  return call(get, variable, nb::none());
#else
  PyObject* value = nullptr;
  return checked(PyContextVar_Get(variable.ptr(), Py_None, &value) == 0 ? value : nullptr);
#endif
}

// As Python's own messages give it: "str", "Tensor", but "numpy.ndarray" for an extension's static type.
inline std::string type_name_of(nb::handle object) {
  auto name = nb::cast<std::string>(object.type().attr("__name__"));
  if (PyType_HasFeature(Py_TYPE(object.ptr()), Py_TPFLAGS_HEAPTYPE) != 0) return name;
  const auto module = nb::cast<std::string>(object.type().attr("__module__"));
  return module == "builtins" ? name : module + "." + name;
}

// C++ code in the same process may have given a name any bytes.
inline nb::object to_str(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

// A file's name may have come with lone surrogates, which UTF-8 cannot hold.
inline nb::bytes encoded(PyObject* text) {
  return nb::steal<nb::bytes>(
      checked(PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace")).release());
}

// Likewise, with no copy. It lasts as long as `text`, or else as `owner`, which is set if a copy was needed.
inline std::string_view utf8_of(nb::handle text, nb::object& owner) {
  Py_ssize_t size = 0;
  if (const char* const bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size))
    return {bytes, static_cast<std::size_t>(size)};
  PyErr_Clear();
  const nb::bytes escaped = encoded(text.ptr());
  owner = escaped;
  return {escaped.c_str(), escaped.size()};
}

inline std::chrono::nanoseconds from_seconds(double seconds) {
  return std::chrono::nanoseconds{Duration{std::chrono::duration<double>{seconds}}.value()};
}

// The enumerator of this name. Raises ValueError, which says `what` it was for.
template <class Enumeration>
Enumeration choice(const auto& names, const std::string& name, const std::string& what) {
  std::string listed;
  for (int number = 0; const std::string_view each : names) {
    if (name == each) return static_cast<Enumeration>(number);
    listed.append(number++ == 0 ? "" : ", ").append(each);
  }
  throw std::invalid_argument{what + " is '" + name + "': use one of " + listed};
}

inline SeriesRole role_named(const std::string& name, const std::string& what) {
  std::vector<std::string> names;
  for (int role = 0; role <= static_cast<int>(detail::last_role); ++role)
    names.emplace_back(to_string(static_cast<SeriesRole>(role)));
  return choice<SeriesRole>(names, name, what);
}

// Set once, by ringtap/__init__.py, and never released.
struct Hooks {
  nb::handle read_number;   // (value, type, is_wanted) -> a built-in number, a Promise, or None if it is lost
  nb::handle first_emit;    // () -> whether to be called again at the next
  nb::handle decorate;      // (make_context, function) -> function
  nb::handle end_span;      // (span, type, exception) of a `with` block that the exception ends
  nb::handle device_scope;  // (name, device) -> a context manager, or None if the device is the host
  nb::handle experiment;    // a ContextVar that holds an experiment's id
  nb::handle read_stack;    // (a thread's ident) -> the fields of a PythonStack, or None
  nb::handle any_rank;      // (flag, group) -> whether it is set on any rank
};

inline Hooks hooks;

// The time that garbage collections have taken, while they were timed.
inline std::chrono::steady_clock::duration all_collections{};

// Each adds its part to the module.
void bind_events(nb::module_& module);
void bind_values(nb::module_& module);
void bind_spans(nb::module_& module);
void bind_tags(nb::module_& module);
void bind_gc(nb::module_& module);
void bind_sending(nb::module_& module);
void bind_options(nb::module_& module);
void bind_monitor(nb::module_& module);
void bind_files(nb::module_& module);
void bind_threads(nb::module_& module);
void bind_watch(nb::module_& module);
void bind_whereabouts(nb::module_& module);

}  // namespace ringtap::python
