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
      const auto text = [&](int index) {
        return std::string{encoded(nb::object{read[index]}.ptr()).c_str()};
      };
      stack = {nb::cast<std::int64_t>(read[0]), nb::cast<bool>(read[1]), text(2), text(3)};
    } catch (const std::exception&) {  // the stall is told without it
    }
  });
  return stack;
}

}  // namespace

void bind_whereabouts(nb::module_& module) {
  stepping = {&EventKind::named("training.step"), &EventKind::named("training.parts")};
  detail::set_stack_reader(read_stack);
  nb::class_<ShownScope>(module, "OpenScope")
      .def(nb::init<>())
      .def(
          "show",
          [](ShownScope& scope, nb::handle name) {
            scope.show(name.is_none() ? 0 : name_id(FieldType::series, name.ptr()));
          },
          nb::arg().none());
  module.def("steps_emitted", [] { return stepping.steps; });
}

}  // namespace ringtap::python
