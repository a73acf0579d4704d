// Threads for the package's Python half. They are the operating system's also where gevent has replaced
// Python's, take none of the program's signals, and do not keep it from ending.
#include <sys/syscall.h>

#include <condition_variable>
#include <csignal>
#include <mutex>

#include "interpreter.hpp"
#include "monitor/bindings.hpp"

namespace ringtap::python {
namespace {

using namespace nb::literals;

void start_thread(const std::string& name, nb::callable body) {
  detail::start_daemon_thread(name, [function = body.ptr()] {
    with_gil([&] {
      PyObject* result = PyObject_CallNoArgs(function);
      if (result == nullptr) PyErr_WriteUnraisable(function);
      Py_XDECREF(result);
      Py_DECREF(function);
    });
  });
  body.release();  // the thread cannot have run yet, as we hold the GIL
}

// As threading.Event.
class ThreadFlag {
 public:
  bool is_set() const noexcept { return is_set_; }
  void clear() noexcept { is_set_ = false; }

  void set() {
    const std::lock_guard lock{mutex_};
    is_set_ = true;
    changed_.notify_all();
  }

  bool wait(std::optional<double> seconds) {
    std::unique_lock lock{mutex_};
    const auto is_up = [&] { return is_set(); };
    if (seconds) return changed_.wait_for(lock, from_seconds(*seconds), is_up);
    changed_.wait(lock, is_up);
    return true;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> is_set_{false};
};

// The signals that its maker blocks. Python's own calls for this take tens of microseconds.
class SignalMask {
 public:
  SignalMask() noexcept { pthread_sigmask(SIG_BLOCK, nullptr, &mask_); }
  void swap_with_threads() noexcept {
    const sigset_t given = mask_;
    pthread_sigmask(SIG_SETMASK, &given, &mask_);
  }

 private:
  sigset_t mask_{};
};

}  // namespace

void bind_threads(nb::module_& module) {
  module.def("start_thread", start_thread);
  module.def("thread_id", [] { return syscall(SYS_gettid); });  // gettid() is of glibc 2.30
  nb::class_<ThreadFlag>(module, "ThreadFlag")
      .def(nb::init<>())
      .def("is_set", &ThreadFlag::is_set)
      .def("set", &ThreadFlag::set)
      .def("clear", &ThreadFlag::clear)
      .def("wait", &ThreadFlag::wait, "seconds"_a = nb::none(), nb::call_guard<WithoutGil>{});
  nb::class_<SignalMask>(module, "SignalMask").def(nb::init<>()).def("swap", &SignalMask::swap_with_threads);
}

}  // namespace ringtap::python
