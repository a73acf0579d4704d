// The handler interface: an event as a handler sees it.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <ringtap/detail/codec.hpp>
#include <ringtap/schema.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

namespace detail {
class Catalogue;
struct EventAccess;
struct StoredProcess;
}  // namespace detail

using Labels = std::map<std::string, std::string>;
/// What a process says of itself, such as its `rank`, `pid` and `host`. docs/format.md lists the keys.
using Properties = std::map<std::string, std::string, std::less<>>;
using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::nanoseconds>;

/// A field's value. One that was not set is std::monostate; a Label, a Series or a Text is its text.
/// Tags are a text to read, as in "tenant=acme, worker=3": Event::tags() has them apart.
using FieldValue =
    std::variant<std::monostate, std::int64_t, double, std::chrono::nanoseconds, bool, std::string_view>;

/// The thread that emitted an event.
struct ThreadInfo {
  std::uint32_t id = 0;     ///< the kernel's, as gettid() and `top -H` give it; 0 if it is not known
  std::string_view name{};  ///< as pthread_setname_np() set it; it lasts as long as the Event does
};

/// A view of one event. It, and the Text fields read from it, last until the handler returns, or
/// until the reader moves on. Use it on the thread that it was given to.
class RINGTAP_API Event {
 public:
  /// Its name, level and fields; and the name alone, as in "training.step".
  const Schema& schema() const noexcept { return *schema_; }
  std::string_view name() const noexcept { return schema_->name; }
  /// When it was emitted. The epoch itself for a number from a file that has no times.
  Time time() const noexcept {
    return Time{std::chrono::nanoseconds{static_cast<std::int64_t>(record_->time)}};
  }
  std::string_view experiment() const noexcept;  ///< empty outside any

  /// Not known for ringtap's own events, nor for those that release 0.1.0 recorded.
  ThreadInfo thread() const noexcept;

  /// Of the process that recorded it. Empty for a live event, and for one from a user's file.
  const Properties& process() const noexcept;

  /// The labels of the event's series: its label fields, those of its Series, and `experiment`.
  Labels labels() const;

  /// The keys and values of its Tags field; empty if it has none. Of a request's events, only the start has.
  const Labels& tags() const noexcept;

  /// A field, by its index in schema() or by name. std::monostate if it is unset, or there is no such field.
  FieldValue field(std::size_t index) const noexcept;
  FieldValue field(std::string_view field_name) const noexcept;

  /// The event as the struct E, or nothing if its name, field names or types differ from E::schema().
  template <class E>
  std::optional<E> as() const noexcept {
    std::optional<E> fields;
    if (schema_->fingerprint == detail::EventType<E>::schema.fingerprint)
      detail::unpack(process_ == nullptr ? *record_ : with_own_names(), fields.emplace());
    return fields;
  }

 private:
  friend struct detail::EventAccess;
  Event(const detail::Record& record, const Schema& described, const detail::Catalogue& catalogue,
        detail::StoredProcess* stored) noexcept
      : record_{&record}, schema_{&described}, catalogue_{&catalogue}, process_{stored} {}

  // A copy of an event from a file, in which each Label, Series and Tags has this process's id for its text.
  const detail::Record& with_own_names() const noexcept;

  const detail::Record* record_;
  const Schema* schema_;
  const detail::Catalogue* catalogue_;
  detail::StoredProcess* process_;  // null for a live event
};

/// Runs on the consumer thread, one call at a time. If it throws, that is reported, and it stays attached.
using Handler = std::function<void(const Event&)>;

/// Selects events by name: "training.step", a category or other leading parts ("training"), or with `*`
/// for any text ("training.st*", "*"). An event is selected if any of the patterns matches.
using EventPatterns = std::vector<std::string>;

struct HandlerInfo {
  std::string id;
  EventPatterns events;
};

enum class Status : std::uint8_t {
  ok,
  already_exists,  ///< another handler has this id
  not_found,       ///< no handler has this id
  timed_out,       ///< the deadline passed first; the work goes on
  in_handler,      ///< a handler or a sink cannot wait for the thread that it runs on
  write_failed,    ///< all was handled, but the recording or an exporter is failing
};

/// The name of the enumerator.
RINGTAP_API std::string_view to_string(Status status) noexcept;

/// The built-in events, and each of the program's own that has been emitted, declared or attached to.
/// They are sorted by name, and their text lasts for the life of the process. From any thread; it locks.
RINGTAP_API std::vector<Schema> known_events();

namespace detail {
RINGTAP_API void declare(const Schema& schema);
}

/// Makes an event known before its first emit, so that its counter in /metrics starts at 0.
/// From any thread, with or without a Monitor; it locks, and repeating it does nothing.
template <class E>
void declare_event() {
  detail::declare(detail::EventType<E>::schema);
}

}  // namespace RINGTAP_ABI
}  // namespace ringtap
