// ringtap._native: its assembly, and the analysis that needs no Monitor.
#include <cstring>

#include <ringtap/analyzer.hpp>
#include <ringtap/loss_guard.hpp>

#include "interpreter.hpp"
#include "monitor/bindings.hpp"
#include "sending.hpp"

namespace ringtap::python {
namespace {

using namespace nb::literals;
using Step = std::optional<std::int64_t>;

void bind_guard(nb::module_& module) {
  nb::class_<Verdict>(module, "Verdict",
                      "What LossGuard.check() says: `skip`, a `kind` or None, and `expected`.")
      .def_ro("skip", &Verdict::skip, "Whether to leave this step out: the loss spikes or is not finite.")
      .def("__bool__",
           [](const Verdict&) -> bool {
             throw nb::type_error("a verdict is neither true nor false: ask for its .skip");
           })
      .def_prop_ro("kind",
                   [](const Verdict& verdict) {
                     return verdict.kind ? std::optional{to_string(*verdict.kind)} : std::nullopt;
                   })
      .def_prop_ro("expected", [](const Verdict& verdict) {
        return std::pair{verdict.expected.low, verdict.expected.high};
      });
  nb::class_<LossGuard>(module, "LossGuard", "The `loss` detector, for a loop to ask before it takes a step.")
      .def(nb::init<double>(), "threshold"_a = 1.0)
      .def(
          "check",
          [](LossGuard& guard, nb::handle loss, nb::handle group) {
            double number = 0;
            if (!nb::try_cast(nb::hasattr(loss, "item") ? call(loss.attr("item")) : nb::borrow(loss), number))
              throw nb::type_error((std::string{"loss must be a number, not "} + type_name_of(loss)).c_str());
            prepare_to_emit();
            // Its own verdict comes from a copy, as the ranks are asked with the GIL, and the emit may not
            // be.
            bool skips = false;
            LossGuard{guard}.check(number, [&](bool own) {
              skips = own;
              return false;
            });
            skips = nb::cast<bool>(call(hooks.any_rank, nb::bool_{skips}, group));
            return in_context([&] { return guard.check(number, [&](bool /*own*/) { return skips; }); });
          },
          "loss"_a, nb::kw_only(), "group"_a = nb::none(),
          "Call it once for each step. It waits for a tensor's device. Under torch.distributed, all ranks of "
          "`group` must call it, and all skip or none does; with False, this rank decides alone.")
      .def("restart", &LossGuard::restart, "Call it after a rollback, so that an earlier loss is no spike.")
      .def("__getstate__",
           [](const LossGuard& guard) {
             return nb::make_tuple(RINGTAP_VERSION, nb::bytes{&guard, sizeof guard});
           })
      .def("__setstate__", [](LossGuard& guard, const std::pair<std::string, nb::bytes>& state) {
        new (&guard) LossGuard;  // which is all that another release's comes back as
        if (state.first == RINGTAP_VERSION && state.second.size() == sizeof guard)
          std::memcpy(static_cast<void*>(&guard), state.second.data(), sizeof guard);
      });
}

// Each result is JSON.
void bind_analyzer(nb::module_& module) {
  nb::class_<Analyzer>(module, "Analyzer")
      .def(nb::init<const Options&>())
      .def("add",
           [](Analyzer& analyzer, const Analyzer::Values& values, Step step) {
             std::vector<std::string> raised;
             for (const Anomaly& anomaly : analyzer.add(values, step)) raised.push_back(to_json(anomaly));
             return raised;
           })
      .def("add_and_raise",
           [](Analyzer& analyzer, const Analyzer::Values& values, Step step, const std::string& run,
              Monitor& monitor) {
             for (const Anomaly& anomaly : analyzer.add(values, step)) {
               const WithoutGil released;
               detail::MonitorAccess::raise(monitor, anomaly, run);
             }
           })
      .def("preview",
           [](const Analyzer& analyzer, const Analyzer::Values& values, Step step) {
             Findings findings = analyzer.preview(values, step);
             Snapshot snapshot;
             snapshot.anomalies = std::move(findings.anomalies);
             snapshot.patterns = std::move(findings.patterns);
             return to_json(snapshot);
           })
      .def("snapshot", [](const Analyzer& analyzer) { return detail::to_whole_json(analyzer.snapshot()); });
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) try {
  std::rethrow_exception(thrown);
} catch (const std::system_error& error) {
  PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code().value(), to_str(error.what())).ptr());
}

// Free-threaded Python turns the GIL on for this module, unless it was told not to.
void require_gil() {
  const nb::object gil = nb::getattr(nb::module_::import_("sys").attr("flags"), "gil", nb::none());
  if (gil.equal(nb::int_{0}))
    throw nb::import_error("ringtap needs the GIL: run Python without PYTHON_GIL=0 and -X gil=0");
}

void connect(nb::object read_number, nb::object first_emit, nb::object decorate, nb::object end_span,
             nb::object device_scope, nb::object experiment, nb::object read_stack, nb::object any_rank) {
  hooks = {read_number.release(),  first_emit.release(), decorate.release(),   end_span.release(),
           device_scope.release(), experiment.release(), read_stack.release(), any_rank.release()};
}

}  // namespace
}  // namespace ringtap::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace ringtap::python;
  require_gil();
  nb::set_leak_warnings(false);  // events and hooks are meant to last
  nb::register_exception_translator(translate);
  module.attr("version") = RINGTAP_VERSION;
  module.def("connect", connect);
  bind_sending(module);
  bind_events(module);
  bind_values(module);
  bind_spans(module);
  bind_tags(module);
  bind_gc(module);
  bind_options(module);
  bind_monitor(module);
  bind_files(module);
  bind_threads(module);
  bind_whereabouts(module);
  bind_watch(module);
  bind_guard(module);
  bind_analyzer(module);
}
