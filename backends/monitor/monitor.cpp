// The public face of the engine. With none (as under RINGTAP_DISABLE) it does nothing.
#include <ringtap/monitor.hpp>

#include <stdexcept>

#include <ringtap/emit.hpp>

#include "core/text.hpp"
#include "monitor/bindings.hpp"
#include "monitor/run.hpp"
#include "producer/runtime.hpp"

namespace ringtap {
namespace {

using pipeline::Pipeline;

// Returns whether there is an engine to attach a user's function to.
template <class Function>
bool prepare_to_attach(const detail::Engine* engine, const Function& function) {
  if (!function) throw std::invalid_argument{"ringtap: cannot attach an empty function"};
  if (engine != nullptr) detail::silence_early_at_exit();
  return engine != nullptr;
}

}  // namespace

Subscription::Subscription(Subscription&& other) noexcept = default;

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  if (this != &other) {
    detach();
    engine_ = std::move(other.engine_);
    id_ = std::move(other.id_);
    serial_ = other.serial_;
    status_ = other.status_;
  }
  return *this;
}

// If there is no memory for the request, this ends the program: to return would leave a handler
// attached whose captures are about to die.
// NOLINTNEXTLINE(bugprone-exception-escape)
void Subscription::detach() noexcept {
  const std::shared_ptr<detail::Engine> engine = engine_.lock();
  if (!engine || engine->is_orphaned()) return;
  // A copy, because this subscription may belong to the very handler that it detaches.
  engine->detach(std::string{id_}, serial_);
}

namespace {

void finish_start(const Monitor& monitor, const detail::Run& run) {
  detail::watch_exit(run.uses_network());
  static_cast<void>(monitor.prometheus_port());  // so that a scrape is answered from now on
}

}  // namespace

Monitor::Monitor(const Options* options) : run_{options != nullptr ? detail::Run::begin(*options) : nullptr} {
  if (run_) finish_start(*this, *run_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): as Subscription::detach()
Monitor::~Monitor() {
  if (run_ && run_->is_being_unwound()) RINGTAP_EMIT(training::Abort{.reason = "an exception was thrown"});
  if (detail::Engine* running = run_ ? run_->end() : nullptr) running->shut_down();
}

detail::Engine* Monitor::engine() const { return run_ ? run_->engine_on_demand() : nullptr; }

Status Monitor::flush(std::chrono::nanoseconds timeout) {
  detail::Engine* running = run_ ? run_->engine() : nullptr;
  return running != nullptr ? running->flush(timeout) : Status::ok;
}

Status Monitor::stop(std::chrono::nanoseconds timeout) noexcept {
  detail::Engine* running = run_ ? run_->end() : nullptr;
  return running != nullptr ? running->stop(timeout) : Status::ok;
}

Counts Monitor::counts() const noexcept {
  const detail::Engine* running = run_ ? run_->engine() : nullptr;
  return running != nullptr ? running->counts() : Counts{};
}

Snapshot Monitor::snapshot(std::string_view series) const {
  if (engine() == nullptr) return {};
  return engine()
      ->call([&](Pipeline& pipeline) {
        pipeline::RawSnapshot raw = pipeline.snapshot(series);
        raw.partial.events = engine()->counts();
        return raw;
      })
      .finish();
}

std::string Monitor::prometheus_text() const {
  return engine() != nullptr ? engine()->sink_set().prometheus_text(engine()->read_metrics()) : "";
}

std::optional<std::uint16_t> Monitor::prometheus_port() const noexcept {
  const detail::Engine* running = run_ && !run_->has_ended() ? run_->engine() : nullptr;
  const sinks::Endpoint* endpoint = running != nullptr ? running->sink_set().endpoint() : nullptr;
  return endpoint != nullptr ? endpoint->port() : std::nullopt;
}

Subscription Monitor::on_anomaly(std::function<void(const Anomaly&)> callback) {
  return prepare_to_attach(engine(), callback)
             ? engine()->attach_callback(std::move(callback), monitor::Topic::anomalies)
             : Subscription{};
}

Subscription Monitor::on_recovery(std::function<void(const Anomaly&)> callback) {
  return prepare_to_attach(engine(), callback)
             ? engine()->attach_callback(std::move(callback), monitor::Topic::recoveries)
             : Subscription{};
}

Subscription detail::MonitorAccess::tap_anomalies(Monitor& monitor, std::function<void(const Anomaly&)> tap) {
  if (!prepare_to_attach(monitor.engine(), tap)) return {};
  return monitor.engine()->attach(
      {.events = {monitor::event_of(monitor::Topic::anomalies)}, .on_anomaly = std::move(tap)});
}

Subscription detail::MonitorAccess::tap_recoveries(Monitor& monitor,
                                                   std::function<void(const Anomaly&)> tap) {
  if (!prepare_to_attach(monitor.engine(), tap)) return {};
  return monitor.engine()->attach(
      {.events = {monitor::event_of(monitor::Topic::recoveries)}, .on_anomaly = std::move(tap)});
}

void detail::MonitorAccess::raise(Monitor& monitor, Anomaly anomaly, const std::string& run) {
  anomaly.labels.emplace("run", run);
  anomaly.time = std::chrono::system_clock::now();
  anomaly.message.insert(0, "In the run " + core::quote(run) + ", ");
  if (monitor.engine() != nullptr)
    monitor.engine()->call([&](Pipeline& pipeline) { pipeline.raise(anomaly); });
}

bool detail::MonitorAccess::is_printed_by_run(const Monitor& monitor) {
  return monitor.engine() != nullptr && monitor.engine()->sink_set().is_printed_by_run();
}

void detail::MonitorAccess::make_idle(Monitor* place) { new (place) Monitor{nullptr}; }

void detail::MonitorAccess::make_for_worker(Monitor* place, const Options& options) {
  std::shared_ptr<Run> run = Run::begin(options, true);
  make_idle(place);
  place->run_ = std::move(run);
  finish_start(*place, *place->run_);
}

Subscription Monitor::attach(EventPatterns events, Handler handler, std::string id) {
  if (events.empty())
    throw std::invalid_argument{"ringtap: a handler needs a pattern; \"*\" selects all events"};
  if (!prepare_to_attach(engine(), handler)) return {};
  return engine()->attach({std::move(id), std::move(events), std::move(handler)});
}

Subscription Monitor::attach_sink(std::shared_ptr<Sink> sink) {
  if (!sink || sink->options().name.empty()) throw std::invalid_argument{"ringtap: a sink needs a name"};
  return prepare_to_attach(engine(), sink) ? engine()->attach_sink(std::move(sink), true) : Subscription{};
}

Status Monitor::detach(std::string_view id) {
  return engine() != nullptr ? engine()->detach(id, std::nullopt) : Status::not_found;
}

void detail::MonitorAccess::report_failure(Monitor& monitor, std::string_view id, std::string_view event,
                                           std::string_view reason) {
  if (monitor.engine() != nullptr) monitor.engine()->report_failure(id, event, reason);
}

std::vector<HandlerInfo> Monitor::handlers(std::string_view prefix) const {
  if (engine() == nullptr) return {};
  return engine()->call([&](Pipeline& pipeline) { return pipeline.dispatcher().list(prefix); });
}

void Monitor::attach_builtins(const std::vector<std::string>& categories) {
  if (engine() != nullptr)
    engine()->call([&](Pipeline& pipeline) { return pipeline.attach_builtins(categories); });
}

Subscription Monitor::attach_builtins(const std::vector<std::string>& categories, Handler observer) {
  if (!prepare_to_attach(engine(), observer)) return {};
  return engine()->call([&](Pipeline& pipeline) {
    return engine()->attach(
        {"", pipeline.attach_builtins(categories), std::move(observer), core::HandlerRank::observer});
  });
}

void Monitor::detach_builtins(const std::vector<std::string>& categories) {
  if (engine() != nullptr) engine()->call([&](Pipeline& pipeline) { pipeline.detach_builtins(categories); });
}

Subscription Monitor::attach_logger(LogLevel level, EventPatterns events) {
  return engine() != nullptr ? engine()->attach_logger({level, std::move(events)}) : Subscription{};
}

void Monitor::set_enabled(std::string_view category, bool enabled) {
  if (run_ && !run_->has_ended()) core::Runtime::instance().set_enabled(category, enabled);
}

bool Monitor::is_enabled(std::string_view category) const {
  return run_ && !run_->has_ended() && core::Runtime::instance().is_enabled(category);
}

std::string_view Monitor::clock() const noexcept { return run_ ? core::clock_name() : "none"; }

std::string_view Monitor::instruction_set() const noexcept { return run_ ? simd::kernels().name : "none"; }

}  // namespace ringtap
