// Saying where Python is: its stack, and a scope that is shown and not timed.
#include "whereabouts.hpp"

#include "monitor/bindings.hpp"
#include "sending.hpp"

namespace ringtap::python {
namespace {

std::optional<detail::PythonStack> read_stack() {
  std::optional<detail::PythonStack> stack;
  with_gil([&] {
    try {
      const nb::object read = call(hooks.read_stack, nb::int_{stepping.thread});
      if (read.is_none()) return;
      const auto text = [&](int index) { return std::string{encoded(nb::object{read[index]}.ptr()).c_str()}; };
      stack = {nb::cast<std::int64_t>(read[0]), nb::cast<bool>(read[1]), text(2), text(3)};
    } catch (const std::exception&) {  // the stall is told without it
    }
  });
  return stack;
}

// For one whose time is taken in another way, as on a device.
class ShownScope {
 public:
  ShownScope() = default;
  ~ShownScope() { hide(); }
  ShownScope(const ShownScope&) = delete;
  ShownScope& operator=(const ShownScope&) = delete;

  void show(nb::handle name) {
    hide();
    if (name.is_none() || detail::gate_of(detail::scope_event) != detail::Gate::open) return;
    series_ = name_id(FieldType::series, name.ptr());
    start_ = detail::start_timing();
    place_ = detail::open_scope(series_, start_);
  }

 private:
  void hide() noexcept {
    if (series_ != 0) detail::close_scope(place_, std::exchange(series_, 0), start_);
  }

  detail::NameId series_ = 0;
  unsigned place_ = 0;
  std::uint64_t start_ = 0;
};

}  // namespace

void bind_whereabouts(nb::module_& module) {
  stepping = {&EventKind::named("training.step"), &EventKind::named("training.parts")};
  detail::set_stack_reader(read_stack);
  nb::class_<ShownScope>(module, "OpenScope").def(nb::init<>()).def("show", &ShownScope::show, nb::arg().none());
  module.def("steps_emitted", [] { return stepping.steps; });
}

}  // namespace ringtap::python
