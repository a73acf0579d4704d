// The Monitor: while one lives, events are drained, dispatched and analysed.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ringtap/event.hpp>
#include <ringtap/options.hpp>
#include <ringtap/sink.hpp>
#include <ringtap/snapshot.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

namespace detail {
class Engine;
class Run;
struct MonitorAccess;
}  // namespace detail

/// Keeps a handler or a sink attached, and detaches it when it dies. It may outlive its Monitor.
class [[nodiscard]] Subscription {
 public:
  Subscription() noexcept = default;
  RINGTAP_API Subscription(Subscription&& other) noexcept;
  RINGTAP_API Subscription& operator=(Subscription&& other) noexcept;
  ~Subscription() { detach(); }

  /// How attaching went: `ok` or `already_exists`.
  Status status() const noexcept { return status_; }
  /// For Monitor::detach(): the id that was given, or one that was made up.
  const std::string& id() const noexcept { return id_; }

  /// Once this returns the handler is not called again. It waits for a call in progress on another thread,
  /// and for a sink to take what is queued and close. From a handler, a callback or a sink it cannot wait
  /// for a sink, and from a handler not for a callback.
  RINGTAP_API void detach() noexcept;

  /// Leaves the handler attached until Monitor::detach() or the Monitor's end.
  void release() noexcept { engine_.reset(); }

 private:
  friend class detail::Engine;

  std::weak_ptr<detail::Engine> engine_;
  std::string id_;
  std::uint64_t serial_ = 0;
  Status status_ = Status::ok;
};

/// Every method can be called from any thread, and from a handler. All but counts() and the category
/// switches take a turn on the consumer thread, so they are for set-up and reports, not for hot loops.
///
/// Handlers run on the consumer thread, one at a time: while one runs, no ring is drained. Anomaly callbacks
/// run on a thread of their own, also one at a time, and may be slow. Either kind that throws stays attached,
/// as the next alarm may matter more. Its 1st, 10th, 100th... failure gets a warning and a
/// `ringtap.handler_failure` event.
///
/// In the child of a fork(), the Monitor stands for the child's own events, and has none of your handlers.
class RINGTAP_API Monitor {
 public:
  static constexpr std::chrono::seconds default_timeout{10};

  /// Throws std::invalid_argument for bad options, std::logic_error if another Monitor lives, and
  /// std::runtime_error if an exporter's library is not installed. A port that is taken gets a warning.
  RINGTAP_INLINE explicit Monitor(const Options& options) : Monitor{RINGTAP_ENABLED ? &options : nullptr} {}
  RINGTAP_INLINE Monitor() : Monitor{RINGTAP_ENABLED ? &static_cast<const Options&>(Options{}) : nullptr} {}

  /// Calls stop(), and then waits for your handlers and sinks however long they take. If an exception is
  /// passing, that is recorded as the failure of the run.
  ~Monitor();

  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  /// Waits until all that was emitted so far is handled and written, and its anomalies are delivered.
  /// Returns `ok`, `timed_out`, `write_failed`, or `in_handler` if a handler or a sink calls it.
  Status flush(std::chrono::nanoseconds timeout = default_timeout);

  /// Flushes and ends the run: later emits are ignored, and another Monitor can be made. Counts and
  /// snapshots can still be taken. What a stalled disk has not taken by then is left for `ringtap recover`.
  Status stop(std::chrono::nanoseconds timeout = default_timeout) noexcept;

  /// The events so far. It never waits, so a hot loop may call it.
  Counts counts() const noexcept;

  /// Covers all that was emitted before the call (in a handler: all that was delivered). `series`
  /// limits the series and patterns to those of that name, in which `*` stands for any text.
  Snapshot snapshot(std::string_view series = "*") const;

  /// What /metrics serves of this process, for a server that has its own. If a handler holds the consumer for
  /// a second, the series are those of the last call, and the text says so.
  std::string prometheus_text() const;

  /// The port that /metrics is served on, by this process or by another worker of the server, if it is.
  std::optional<std::uint16_t> prometheus_port() const noexcept;

  /// The callback gets each anomaly raised from now on: in order, or if it is a second behind, the worst
  /// first. 16,384 can wait, and then the mildest are left out. Throws std::invalid_argument if it is empty.
  Subscription on_anomaly(std::function<void(const Anomaly&)> callback);

  /// The callback gets the end of each incident from now on: its anomaly once more, with `ended` set and a
  /// message that says so. It shares the thread and the queue of on_anomaly(), and comes after the anomaly.
  /// While there are anomaly callbacks, it gets only the ends of what one of them was told. Throws
  /// std::invalid_argument if it is empty.
  Subscription on_recovery(std::function<void(const Anomaly&)> callback);

  /// The handler sees each selected event emitted from now on. With no `id`, one is made up.
  /// Throws std::invalid_argument if there is no pattern, or the handler is empty.
  Subscription attach(EventPatterns events, Handler handler, std::string id = {});

  /// The same for one event type: `handler` takes (const E&), or (const E&, const Event&).
  template <class E, class Function>
  Subscription attach(Function handler, std::string id = {}) {
    declare_event<E>();
    auto typed = [function = std::move(handler)](const Event& event) mutable {
      const std::optional<E> fields = event.as<E>();
      if (!fields) return;
      if constexpr (std::is_invocable_v<Function&, const E&, const Event&>) {
        function(*fields, event);
      } else {
        function(*fields);
      }
    };
    return attach({std::string{detail::EventType<E>::schema.name}}, std::move(typed), std::move(id));
  }

  /// Starts a thread for the sink, which gets what it selects from now on. Its name is its id. Throws
  /// std::invalid_argument if it is null or has no name. A sink can be attached only once.
  Subscription attach_sink(std::shared_ptr<Sink> sink);

  /// `ok` or `not_found`. Otherwise as Subscription::detach().
  Status detach(std::string_view id);

  /// The handlers that could get an event whose name starts with `prefix`, in calling order.
  std::vector<HandlerInfo> handlers(std::string_view prefix = {}) const;

  /// The built-in handlers keep the summaries, and start attached. These two attach and detach those of
  /// some categories (of all, if none is named), and throw std::invalid_argument for one that has none.
  void attach_builtins(const std::vector<std::string>& categories = {});
  void detach_builtins(const std::vector<std::string>& categories = {});

  /// Also attaches `observer`, which sees each event of those categories before its built-in handler.
  Subscription attach_builtins(const std::vector<std::string>& categories, Handler observer);

  /// Prints a line to standard error for each event of at least this level, from a thread of its own.
  /// There is one logger: a second has the status `already_exists`.
  Subscription attach_logger(LogLevel level = LogLevel::info, EventPatterns events = {"*"});

  /// Switches a category's emits on or off. One that is off costs a load and a branch, and is not counted.
  /// Throws std::invalid_argument for a text that cannot be a category.
  void set_enabled(std::string_view category, bool enabled);
  bool is_enabled(std::string_view category) const;

  /// What is in use: "tsc", "cntvct" or "clock_gettime"; and "avx512", "avx2", "sse2" or "neon".
  std::string_view clock() const noexcept;
  std::string_view instruction_set() const noexcept;

 private:
  friend struct detail::MonitorAccess;
  explicit Monitor(const Options* options);  // null: do nothing at all
  detail::Engine* engine() const;

  std::shared_ptr<detail::Run> run_;
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
