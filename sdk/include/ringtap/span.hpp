// Spans: work that begins in one place and ends in another, perhaps on another thread.
#pragma once

#include <exception>
#include <utility>

#include <ringtap/detail/call_site.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

inline constexpr std::int64_t span_ids_in_block = 65'536;

// Returns the id before the block's first.
RINGTAP_API std::int64_t take_span_ids() noexcept;

// Unique in the process, and never 0. An emit from a signal handler in the middle of this could get the same
// id, which only mispairs two events.
RINGTAP_INLINE std::int64_t next_span_id() noexcept {
  const std::int64_t last = producer.last_span;
  return producer.last_span = (RINGTAP_UNLIKELY(last % span_ids_in_block == 0) ? take_span_ids() : last) + 1;
}

// A thread's exceptions, as the Itanium C++ ABI lays them out (section 2.2.2).
struct ExceptionGlobals {
  void* caught;
  unsigned uncaught;
};
RINGTAP_API void* exception_globals() noexcept __asm__("__cxa_get_globals");

// As std::uncaught_exceptions(), whose three nested calls would cost a span more than its two events.
RINGTAP_INLINE unsigned uncaught_exceptions() noexcept {
#if defined(__PIC__) && !defined(__PIE__)
  // A plugin's thread-local storage is allocated on first use, which an emit must not do.
  const void* const globals = exception_globals();
#else
  static thread_local const void* globals = nullptr;
  if (RINGTAP_UNLIKELY(globals == nullptr)) globals = exception_globals();
#endif
  return static_cast<const ExceptionGlobals*>(globals)->uncaught;
}

// A Duration that holds ticks, until the drain converts it.
RINGTAP_INLINE Duration ticks_between(std::uint64_t start, std::uint64_t end) noexcept {
  return Codec<Duration>::Nanoseconds{static_cast<std::int64_t>(end - start)};
}

// The bit of Record::tick_slots for this field.
template <class E>
constexpr std::uint8_t tick_slot(std::string_view name) {
  for (const FieldSchema& field : EventType<E>::schema) {
    if (field.name == name && field.offset < record_payload_bytes)
      return static_cast<std::uint8_t>(1U << field.offset / 8);
  }
  return 0;
}

}  // namespace detail

/// Emits its start when it is made, and its stop when it dies; or its failure, if that is by an exception.
///
///     ringtap::inference::Span request{{.model = model}};
///     request->tokens = count;  // a field of the stop
///
/// One thread uses it at a time. It can be moved, and can end on any thread. All its events have the same
/// `span` id and the experiment that it began in, and the last carries its duration. One whose start was
/// switched off emits nothing. Its calls have the guarantees of RINGTAP_EMIT.
///
/// `Kind` has the types Start and Stop, and the functions stop_of(start), completed(stop) and
/// failure_of(stop, reason).
template <class Kind>
class RINGTAP_SWITCHED BasicSpan {
 public:
  using Start = typename Kind::Start;
  using Stop = typename Kind::Stop;

  /// One that has ended, to move another into.
  RINGTAP_INLINE BasicSpan() noexcept = default;

  /// Emits `start`, and begins timing.
  RINGTAP_INLINE explicit BasicSpan(Start start) noexcept : stop_{Kind::stop_of(start)} {
    const detail::EventId event = RINGTAP_ENABLED ? detail::admit(&start) : detail::EventId{0};
    if (!RINGTAP_ENABLED || event == 0) return;
    start.span = id_ = detail::next_span_id();
    experiment_ = detail::current_experiment();
    exceptions_ = detail::uncaught_exceptions();
    began_ = detail::start_timing();
    detail::emit(event, start, began_);
  }

  RINGTAP_INLINE BasicSpan(BasicSpan&& other) noexcept { take(other); }
  /// Stops this span first, if it is open. `other` is left ended.
  RINGTAP_INLINE BasicSpan& operator=(BasicSpan&& other) noexcept {
    if (this == &other) return *this;
    stop();
    take(other);
    return *this;
  }

  RINGTAP_INLINE ~BasicSpan() {
    if (is_open() && detail::uncaught_exceptions() > exceptions_) fail("an exception was thrown");
    stop();
  }

  /// The fields of its stop. A Text set here must last until then.
  RINGTAP_INLINE Stop* operator->() noexcept { return &stop_; }

  /// Ends it now, and emits its stop. Does nothing once it has ended.
  RINGTAP_INLINE void stop() noexcept {
    Stop event = Kind::completed(stop_);
    const bool takes_lap = lap_.field != nullptr && !(event.*lap_.field).has_value();
    if (takes_lap) event.*lap_.field = lap_.ticks;
    if (tally_.field != nullptr && !(event.*tally_.field).has_value()) event.*tally_.field = tally_.sum;
    end(event, takes_lap ? lap_.slot : 0);
  }
  /// Ends it now, and emits its failure, with a copy of `reason`. Does nothing once it has ended.
  RINGTAP_INLINE void fail(Text reason) noexcept { end(Kind::failure_of(stop_, reason), 0); }

 protected:
  // A time within the span, for a field of the stop unless the user sets that.
  struct Lap {
    using Field = Duration Stop::*;  // declared in place, nvcc adds parentheses that GCC warns of
    Field field = nullptr;
    Duration ticks{};
    std::uint8_t slot = 0;
  };

  // A sum over the span, likewise.
  struct Tally {
    using Field = Int Stop::*;
    Field field = nullptr;
    std::uint64_t sum = 0;
  };

  RINGTAP_INLINE Lap& lap() noexcept { return lap_; }
  RINGTAP_INLINE void add_to_tally(typename Tally::Field field, std::int64_t amount) noexcept {
    tally_ = {field, tally_.sum + static_cast<std::uint64_t>(amount)};
  }
  RINGTAP_INLINE bool is_open() const noexcept { return RINGTAP_ENABLED && id_ != 0; }
  RINGTAP_INLINE Duration ticks_until(std::uint64_t now) const noexcept {
    return detail::ticks_between(began_, now);
  }

  template <class E>
  RINGTAP_INLINE void emit(E event, std::uint64_t now, std::uint8_t tick_slots) const noexcept {
    const detail::EventId id = detail::admit(&event);
    if (id == 0) return;
    event.span = id_;
    const detail::ExperimentId outer = detail::current_experiment();
    if (RINGTAP_UNLIKELY(outer != experiment_)) detail::set_experiment(experiment_);
    detail::emit(id, event, detail::ticks(now), tick_slots);
    if (RINGTAP_UNLIKELY(outer != experiment_)) detail::set_experiment(outer);
  }

 private:
  template <class E>
  RINGTAP_INLINE void end(E event, std::uint8_t tick_slots) noexcept {
    constexpr std::uint8_t duration_slot = detail::tick_slot<E>("duration");
    static_assert(duration_slot != 0, "a span's last event has a duration among its first six numbers");
    if (!RINGTAP_ENABLED || !is_open()) return;
    const std::uint64_t now = detail::read_clock();
    event.duration = ticks_until(now);
    emit(event, now, tick_slots | duration_slot);
    id_ = 0;
  }

  RINGTAP_INLINE void take(BasicSpan& other) noexcept {
    stop_ = other.stop_;
    id_ = std::exchange(other.id_, 0);
    began_ = other.began_;
    exceptions_ = other.exceptions_;
    experiment_ = other.experiment_;
    lap_ = other.lap_;
    tally_ = other.tally_;
  }

  Stop stop_{};
  std::int64_t id_ = 0;  // 0: it has ended
  std::uint64_t began_ = 0;
  unsigned exceptions_ = 0;  // in flight when it began
  detail::ExperimentId experiment_ = 0;
  Lap lap_;
  Tally tally_;
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
