// Which handlers get which events. Not thread-safe, but a handler may attach and detach while it runs.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ringtap/event.hpp>

#include "core/catalogue.hpp"

namespace ringtap::inline RINGTAP_ABI {
struct Anomaly;
}

namespace ringtap::core {

// Whether one of EventPatterns selects the event `name`.
bool selects(std::string_view pattern, std::string_view name) noexcept;
bool any_selects(const EventPatterns& patterns, std::string_view name) noexcept;

// Warns of a handler's 1st, 10th, 100th... failure. Returns whether this is one of those.
bool warn_of_failure(std::string_view id, std::string_view event, std::string_view reason, std::uint64_t nth);

// Tells one attachment from a later one under the same id.
using HandlerSerial = std::uint64_t;

// Handlers run in this order, and within one rank in the order of attaching.
enum class HandlerRank : std::uint8_t { observer, builtin, user };

struct HandlerSpec {
  std::string id{};  // generated if empty
  EventPatterns events{};
  Handler handler{};
  HandlerRank rank = HandlerRank::user;
  std::function<void(const Anomaly&)> on_anomaly{};  // in place of `handler`, for the events of anomalies
};

struct Attached {
  std::string id;
  HandlerSerial serial = 0;  // 0: the id was taken
};

class Dispatcher {
 public:
  explicit Dispatcher(const Catalogue& catalogue) : catalogue_{catalogue} {}

  Attached attach(HandlerSpec spec);

  // With a serial, only that attachment is meant.
  Status detach(std::string_view id, std::optional<HandlerSerial> serial = {}) noexcept;

  void detach_all() noexcept;

  // The handlers that could get an event whose name starts with `prefix`.
  std::vector<HandlerInfo> list(std::string_view prefix) const;

  // From any thread, and for good: from now on only built-in handlers are called. Returns whether that
  // was so already.
  bool silence_users() noexcept { return users_silenced_.exchange(true, std::memory_order_relaxed); }

  // Whether a user's handler or callback would be called for it.
  bool has_user_for(EventId event) const noexcept;

  // False only if dispatching such an event would do nothing.
  bool may_want(EventId event) const noexcept {
    return event >= routes_.size() || !routes_[event].is_current || !routes_[event].entries.empty();
  }

  // The id of the built-in handler that gets such events, if no other handler does. Empty may also mean not
  // known.
  std::string_view only_builtin_of(EventId event) const noexcept {
    const bool has_one = event < routes_.size() && routes_[event].is_current &&
                         routes_[event].entries.size() == 1 &&
                         routes_[event].entries[0]->spec.rank == HandlerRank::builtin;
    return has_one ? std::string_view{routes_[event].entries[0]->spec.id} : std::string_view{};
  }

  // `record` is followed in memory by its continuations.
  void dispatch(const Record& record, const Anomaly* anomaly = nullptr);

  // The same for an event that ringtap raises itself, which is in no ring. It may stand for an `anomaly`.
  void raise(const Record& record, const Anomaly* anomaly = nullptr);

  // `observer` is shown each such event first, whatever is attached.
  void observe_raised(std::function<void(const Record&)> observer) { raised_observer_ = std::move(observer); }

  // Raises, with this time, the failure of a handler that runs on another thread, as Python's do.
  void report_failure(std::string_view id, std::string_view event, std::string_view reason,
                      std::int64_t time);

  bool is_attached(std::string_view id) const noexcept { return find(id) != nullptr; }

 private:
  struct Entry {
    HandlerSpec spec;
    HandlerSerial serial;
    bool attached = true;
    std::uint64_t failures = 0;
  };

  // A cache of who wants an event. It is rebuilt only between events, never while it is being walked.
  struct Route {
    bool is_current = false;
    std::vector<Entry*> entries;
  };

  struct Failure {
    std::string handler;
    std::string event;
    std::string reason;
  };

  void call_each(const Record& record, const Anomaly* anomaly);
  void fail(Entry& entry, std::string_view event, std::string_view reason);
  void raise_failures(std::uint64_t time, ExperimentId experiment);
  const Route& make_route(EventId event);
  void invalidate_routes() noexcept;
  void destroy_detached() noexcept;
  Entry* find(std::string_view id) const noexcept;

  const Catalogue& catalogue_;
  std::vector<std::unique_ptr<Entry>> entries_;  // in calling order; detached ones stay while a handler runs
  std::vector<Route> routes_;                    // by event id
  std::vector<Failure> failures_;
  std::function<void(const Record&)> raised_observer_;
  HandlerSerial last_serial_ = 0;
  bool dispatching_ = false;
  bool has_detached_ = false;
  std::atomic<bool> users_silenced_{false};
};

}  // namespace ringtap::core
