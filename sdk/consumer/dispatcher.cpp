#include "consumer/dispatcher.hpp"

#include <algorithm>

#include <ringtap/events/self.hpp>

#include "core/diagnostics.hpp"
#include "core/encode.hpp"
#include "core/text.hpp"

namespace ringtap::core {

bool selects(std::string_view pattern, std::string_view name) noexcept {
  if (pattern.empty()) return true;
  if (pattern.ends_with('.')) pattern.remove_suffix(1);
  return glob_match(pattern, name) ||
         (name.starts_with(pattern) && name.substr(pattern.size()).starts_with('.'));
}

bool any_selects(const EventPatterns& patterns, std::string_view name) noexcept {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) { return selects(pattern, name); });
}

bool warn_of_failure(std::string_view id, std::string_view event, std::string_view reason,
                     std::uint64_t nth) {
  const std::string number = std::to_string(nth);
  if (number.front() != '1' || number.find_first_not_of('0', 1) != std::string::npos) return false;
  warn("the handler " + quote(id) + " threw on " + std::string{event} + " (failure " + number +
       "): " + printable(reason));
  return true;
}

Attached Dispatcher::attach(HandlerSpec spec) {
  if (!spec.id.empty() && find(spec.id) != nullptr) return {std::move(spec.id), 0};
  ++last_serial_;
  if (spec.id.empty()) {
    while (is_attached(spec.id = "handler-" + std::to_string(last_serial_))) ++last_serial_;
  }
  Attached attached{spec.id, last_serial_};
  const auto place =
      std::ranges::find_if(entries_, [&](const auto& entry) { return entry->spec.rank > spec.rank; });
  entries_.insert(place, std::make_unique<Entry>(Entry{std::move(spec), last_serial_}));
  invalidate_routes();
  return attached;
}

Status Dispatcher::detach(std::string_view id, std::optional<HandlerSerial> serial) noexcept {
  Entry* entry = find(id);
  if (entry == nullptr || entry->serial != serial.value_or(entry->serial)) return Status::not_found;
  entry->attached = false;
  has_detached_ = true;
  invalidate_routes();
  if (!dispatching_) destroy_detached();
  return Status::ok;
}

void Dispatcher::detach_all() noexcept {
  for (const auto& entry : entries_) entry->attached = false;
  has_detached_ = true;
  invalidate_routes();
  if (!dispatching_) destroy_detached();
}

std::vector<HandlerInfo> Dispatcher::list(std::string_view prefix) const {
  const auto overlaps = [&](std::string_view pattern) {
    const std::size_t star = pattern.find('*');
    return pattern.starts_with(prefix) || selects(pattern, prefix) ||
           (star != std::string_view::npos && prefix.starts_with(pattern.substr(0, star)));
  };
  std::vector<HandlerInfo> handlers;
  for (const auto& entry : entries_) {
    if (entry->attached && std::ranges::any_of(entry->spec.events, overlaps))
      handlers.push_back({entry->spec.id, entry->spec.events});
  }
  return handlers;
}

bool Dispatcher::has_user_for(EventId event) const noexcept {
  const std::string_view name = catalogue_.event(event).name;
  return !users_silenced_.load(std::memory_order_relaxed) &&
         std::ranges::any_of(entries_, [&](const auto& entry) {
           return entry->attached && entry->spec.rank != HandlerRank::builtin &&
                  any_selects(entry->spec.events, name);
         });
}

void Dispatcher::dispatch(const Record& record, const Anomaly* anomaly) {
  call_each(record, anomaly);
  if (!failures_.empty()) raise_failures(record.time, record.experiment);
  if (has_detached_) destroy_detached();
}

void Dispatcher::raise(const Record& record, const Anomaly* anomaly) {
  if (raised_observer_) raised_observer_(record);
  dispatch(record, anomaly);
}

void Dispatcher::report_failure(std::string_view id, std::string_view event, std::string_view reason,
                                std::int64_t time) {
  failures_.push_back({std::string{id}, std::string{event}, std::string{reason}});
  if (!dispatching_) raise_failures(static_cast<std::uint64_t>(time), 0);
}

// Only a handler's 1st, 10th, 100th... failure is raised, so this ends even if it throws on these events.
void Dispatcher::raise_failures(std::uint64_t time, ExperimentId experiment) {
  while (!failures_.empty()) {
    for (const Failure& failure : std::exchange(failures_, {})) {
      auto encoded = EncodedEvent::of(handler_failure_event,
                                      self::HandlerFailure{failure.handler, failure.event, failure.reason});
      encoded.front().time = time;
      encoded.front().experiment = experiment;
      if (raised_observer_) raised_observer_(encoded.front());
      call_each(encoded.front(), nullptr);
    }
  }
}

void Dispatcher::call_each(const Record& record, const Anomaly* anomaly) {
  const bool is_routed = record.event < routes_.size() && routes_[record.event].is_current;
  const Route& route = is_routed ? routes_[record.event] : make_route(record.event);
  const Event event = EventAccess::view(record, catalogue_);
  struct Dispatching {
    bool& flag;
    ~Dispatching() { flag = false; }
  } const dispatching{dispatching_ = true};

  for (Entry* entry : route.entries) {
    if (!entry->attached) continue;
    if (entry->spec.rank != HandlerRank::builtin && users_silenced_.load(std::memory_order_relaxed)) continue;
    try {
      if (entry->spec.handler) {
        entry->spec.handler(event);
      } else if (anomaly != nullptr) {  // a program can emit that event too, with no anomaly behind it
        entry->spec.on_anomaly(*anomaly);
      }
    } catch (const std::exception& error) {
      fail(*entry, event.name(), error.what());
    } catch (...) {
      fail(*entry, event.name(), "an exception that is no std::exception");
    }
  }
}

void Dispatcher::fail(Entry& entry, std::string_view event, std::string_view reason) {
  if (warn_of_failure(entry.spec.id, event, reason, ++entry.failures))
    failures_.push_back({entry.spec.id, std::string{event}, std::string{reason}});
}

const Dispatcher::Route& Dispatcher::make_route(EventId event) {
  if (event >= routes_.size()) routes_.resize(event + std::size_t{1});
  Route& route = routes_[event];
  const std::string_view name = catalogue_.event(event).name;
  route.entries.clear();
  for (const auto& entry : entries_) {
    if (entry->attached && any_selects(entry->spec.events, name)) route.entries.push_back(entry.get());
  }
  route.is_current = true;
  return route;
}

void Dispatcher::invalidate_routes() noexcept {
  for (Route& route : routes_) route.is_current = false;
}

// One at a time, and outside entries_: what a handler captured may attach or detach as it dies.
void Dispatcher::destroy_detached() noexcept {
  has_detached_ = false;
  for (;;) {
    const auto found = std::ranges::find(entries_, false, &Entry::attached);
    if (found == entries_.end()) return;
    const std::unique_ptr<Entry> dying = std::move(*found);
    entries_.erase(found);
  }
}

Dispatcher::Entry* Dispatcher::find(std::string_view id) const noexcept {
  const auto found = std::ranges::find_if(
      entries_, [&](const auto& entry) { return entry->attached && entry->spec.id == id; });
  return found != entries_.end() ? found->get() : nullptr;
}

}  // namespace ringtap::core
