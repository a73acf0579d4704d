// The base of ringtap.Monitor, and the Hedger. Whatever takes a turn on the consumer lets the GIL go.
#include <ringtap/hedger.hpp>

#include "callback_queue.hpp"
#include "core/schema_words.hpp"
#include "monitor/bindings.hpp"
#include "sending.hpp"

namespace ringtap::python {
namespace {

using namespace nb::literals;
using Unlocked = nb::call_guard<WithoutGil>;

// Owned by C++, so that the consumer can let go of it without the GIL.
struct SharedQueue {
  std::shared_ptr<CallbackQueue> queue = std::make_shared<CallbackQueue>();
};

// It stays attached until it is detached by the id that this returns.
std::string keep_attached(Subscription subscription, const char* if_taken) {
  if (subscription.status() != Status::ok) throw std::invalid_argument{if_taken};
  subscription.release();
  return subscription.id();
}

constexpr const char* id_is_taken = "ringtap: another handler has this id";

auto enqueuer(const SharedQueue& shared, std::uint64_t handler) {
  return [queue = shared.queue, handler](const auto& each) { queue->put(handler, each); };
}

std::string attach_queue(Monitor& monitor, const EventPatterns& events, const std::string& id,
                         const SharedQueue& shared, std::uint64_t handler) {
  return keep_attached(monitor.attach(events, enqueuer(shared, handler), id), id_is_taken);
}

template <auto tap>
std::string tap_into_queue(Monitor& monitor, const SharedQueue& shared, std::uint64_t handler) {
  return keep_attached(tap(monitor, enqueuer(shared, handler)), id_is_taken);
}

std::string attach_logger(Monitor& monitor, const std::string& name, const EventPatterns& events) {
  const auto level = choice<LogLevel>(core::level_names, name, "level");
  return keep_attached(monitor.attach_logger(level, events), "ringtap: a logger is attached already");
}

std::vector<std::pair<std::string, EventPatterns>> handlers(const Monitor& monitor, std::string_view prefix) {
  std::vector<std::pair<std::string, EventPatterns>> all;
  for (const HandlerInfo& each : monitor.handlers(prefix)) all.emplace_back(each.id, each.events);
  return all;
}

template <auto method>
std::string_view with_timeout(Monitor& monitor, double seconds) {
  return to_string((monitor.*method)(from_seconds(seconds)));
}

std::string snapshot_json(const Monitor& monitor, std::string_view series) {
  return detail::to_whole_json(monitor.snapshot(series));
}

void bind_hedger(nb::module_& module) {
  const auto make = [](Hedger* self, Monitor& monitor, std::string_view strategy,
                       std::optional<double> quantile, double delay, double budget) {
    const WithoutGil released;
    new (self) Hedger{monitor, strategy, {quantile, from_seconds(delay), budget}};
  };
  const auto delay = [](const Hedger& hedger) { return core::seconds_of(hedger.delay()); };
  const auto begin = [](Hedger& hedger, double cost) {
    in_context([&] { hedger.begin(Hedger::Cost{cost}); });
  };
  const auto hedge = [](Hedger& hedger, int number, double cost) {
    return in_context([&] { return hedger.try_hedge(Hedger::Cost{cost}, number); });
  };
  const auto finish = [](const Hedger& hedger, int winner, double elapsed) {
    in_context([&] { hedger.finish(winner, from_seconds(elapsed)); });
  };
  nb::class_<Hedger>(module, "Hedger", "Says when to send a request's backup. Times are in seconds.")
      .def("__init__", make, "monitor"_a, "strategy"_a, nb::kw_only(), "quantile"_a.none() = 0.95,
           "delay"_a = 0.1, "budget"_a = 0.1,
           "The delay is `quantile` of the primary's last 1,000 latencies; with None, it stays fixed. "
           "`budget` is what backups may cost, as a share of what the requests have. Raises ValueError if "
           "one is out of range.")
      .def("delay", delay, "How long to wait for the primary before a backup.")
      .def("begin", begin, nb::kw_only(), "cost"_a = 1.0,
           "Call it as a request's primary attempt is sent. `cost` is its work, in any one unit, such as "
           "tokens.")
      .def("try_hedge", hedge, "attempt"_a = 1, nb::kw_only(), "cost"_a = 1.0,
           "Whether the budget allows a backup of this cost. If so it is spent.")
      .def("finish", finish, "winner"_a, "elapsed"_a,
           "Attempt number `winner` has answered, `elapsed` after the primary was sent.");
}

}  // namespace

void bind_monitor(nb::module_& module) {
  nb::class_<SharedQueue>(module, "CallbackQueue")
      .def(nb::init<>())
      .def("take", [](SharedQueue& shared) { return shared.queue->take(); })
      .def("close", [](SharedQueue& shared) { shared.queue->close(); })
      .def("mark", [](SharedQueue& shared) { return shared.queue->mark(); })
      .def(
          "wait_for",
          [](SharedQueue& shared, CallbackQueue::Mark& mark, double seconds) {
            return shared.queue->wait_for(mark, seconds);
          },
          Unlocked{})
      .def_prop_ro("refused", [](const SharedQueue& shared) { return shared.queue->refused(); });
  nb::class_<CallbackQueue::Mark>(module, "QueueMark").doc() =
      "All that was in a CallbackQueue at one moment.";
  nb::class_<detail::EventFile>(module, "EventFile")
      .def("__init__",
           [](detail::EventFile* self, const std::filesystem::path& folder,
              std::optional<std::int64_t> purge_step) {
             new (self) detail::EventFile{folder, purge_step};
           })
      .def("add", [](detail::EventFile& file, std::string_view tag, double value, std::int64_t step,
                     double time) { return file.add(tag, value, step, Time{from_seconds(time)}); })
      .def("flush", &detail::EventFile::flush, Unlocked{})
      .def("close", &detail::EventFile::close, Unlocked{});
  nb::class_<Monitor>(module, "Monitor")
      .def("__init__",
           [](Monitor* self, const Options& options, bool is_worker) {
             is_worker ? detail::MonitorAccess::make_for_worker(self, options)
                       : void(new (self) Monitor{options});
             is_blocking = options.overflow == Overflow::block;
           })
      .def("__init__", detail::MonitorAccess::make_idle)
      .def("_counts",
           [](const Monitor& monitor) {
             const Counts counts = monitor.counts();
             return nb::make_tuple(counts.emitted, counts.delivered, counts.dropped, counts.unrecorded);
           })
      .def("_flush", with_timeout<&Monitor::flush>, Unlocked{})
      .def("_stop", with_timeout<&Monitor::stop>, Unlocked{})
      .def("_snapshot", snapshot_json, Unlocked{})
      .def("_attach", attach_queue, Unlocked{})
      .def("_tap_anomalies", tap_into_queue<detail::MonitorAccess::tap_anomalies>, Unlocked{})
      .def("_tap_recoveries", tap_into_queue<detail::MonitorAccess::tap_recoveries>, Unlocked{})
      .def("_attach_logger", attach_logger, Unlocked{})
      .def(
          "_detach", [](Monitor& monitor, std::string_view id) { return monitor.detach(id) == Status::ok; },
          Unlocked{})
      .def("_handlers", handlers, Unlocked{})
      .def("_attach_builtins", nb::overload_cast<const EventPatterns&>(&Monitor::attach_builtins), Unlocked{})
      .def("_detach_builtins", &Monitor::detach_builtins, Unlocked{})
      .def("_report_failure", detail::MonitorAccess::report_failure, Unlocked{})
      .def("_is_printed_by_run", detail::MonitorAccess::is_printed_by_run)
      .def("prometheus_text", &Monitor::prometheus_text, Unlocked{}, "What /metrics serves.")
      .def("prometheus_port", &Monitor::prometheus_port, "The port that /metrics is served on, or None.")
      .def("set_enabled", &Monitor::set_enabled, "category"_a, "enabled"_a,
           "Switches a category's emits on or off. Raises ValueError for a text that cannot be one.")
      .def("is_enabled", &Monitor::is_enabled, "category"_a, "Whether the category's emits are on.")
      .def("clock", &Monitor::clock, "The one in use: tsc, cntvct or clock_gettime.")
      .def("instruction_set", &Monitor::instruction_set, "The one in use: avx512, avx2, sse2 or neon.");
  module.def("memory_usage", detail::memory_usage, Unlocked{});
  bind_hedger(module);
}

}  // namespace ringtap::python
