// All that an instrumented file needs: the macros, the handles and the built-in events.
//
// A macro's arguments are evaluated once if its event is on, and not at all if it is off, if there is
// no Monitor, or under RINGTAP_DISABLE. Any thread may use the macros, and none throws. After the first
// emit of a thread and of a call site, none locks, allocates or waits (unless Overflow::block was asked for).
// An event that finds its ring full is dropped, and counted in Monitor::counts().
#pragma once

#include <ringtap/detail/call_site.hpp>
#include <ringtap/events/custom_loss.hpp>
#include <ringtap/events/ensemble.hpp>
#include <ringtap/events/harness.hpp>
#include <ringtap/events/hedging.hpp>
#include <ringtap/events/inference.hpp>
#include <ringtap/events/op.hpp>
#include <ringtap/events/regularizer.hpp>
#include <ringtap/events/system.hpp>
#include <ringtap/events/tinkex.hpp>
#include <ringtap/events/training.hpp>
#include <ringtap/events/user.hpp>
#include <ringtap/names.hpp>
#include <ringtap/schema.hpp>
#include <ringtap/tags.hpp>

/// Emits an event: RINGTAP_EMIT(ringtap::training::Step{.step = step, .loss = loss});
#define RINGTAP_EMIT(...) RINGTAP_DETAIL_EMIT(RINGTAP_DETAIL_UNIQUE, __VA_ARGS__)

/// Adds a number to the series `name`, a string literal. The step that it belongs to may follow.
#define RINGTAP_VALUE(name, ...) \
  RINGTAP_DETAIL_VALUE(RINGTAP_DETAIL_UNIQUE, name, ::ringtap::detail::stamp_now, __VA_ARGS__)

/// As RINGTAP_VALUE, without reading the clock. The sample's time is good to the consumer's nap.
#define RINGTAP_SAMPLE(name, ...) \
  RINGTAP_DETAIL_VALUE(RINGTAP_DETAIL_UNIQUE, name, ::ringtap::detail::no_stamp, __VA_ARGS__)

/// Says that something happened `amount` more times: RINGTAP_COUNT("cache_miss", 1). The amounts are the
/// series `name.count`, and their sum for each second is watched as `name.rate`.
#define RINGTAP_COUNT(name, ...) RINGTAP_DETAIL_COUNT(RINGTAP_DETAIL_UNIQUE, name, __VA_ARGS__)

/// Times the rest of the block, into the series `name.duration`. A stall or a death names the scopes that
/// each thread is in.
#define RINGTAP_SCOPE(name) RINGTAP_DETAIL_SCOPE(name)

#define RINGTAP_DETAIL_PASTE(a, b) a##b
#define RINGTAP_DETAIL_JOIN(a, b) RINGTAP_DETAIL_PASTE(a, b)
#define RINGTAP_DETAIL_UNIQUE RINGTAP_DETAIL_JOIN(ringtap_local_, __COUNTER__)

// Only a literal can be joined with "".
#define RINGTAP_DETAIL_NAME(name) ::ringtap::detail::checked_name("" name "")

#define RINGTAP_DETAIL_SITE()                                     \
  []() -> auto& {                                                 \
    static ::std::atomic<::ringtap::detail::NameId> ringtap_site; \
    return ringtap_site;                                          \
  }                                                               \
  ()

#ifndef RINGTAP_DISABLE

#define RINGTAP_DETAIL_EMIT(id, ...)                                                                       \
  do {                                                                                                     \
    const auto id = ::ringtap::detail::admit(true ? nullptr : ::ringtap::detail::pointer_to(__VA_ARGS__)); \
    if (id != 0) ::ringtap::detail::emit(id, __VA_ARGS__);                                                 \
  } while (false)

#define RINGTAP_DETAIL_VALUE(id, name, stamp, ...)                                                  \
  do {                                                                                              \
    const auto id = ::ringtap::detail::admit(::ringtap::detail::value_event, RINGTAP_DETAIL_SITE(), \
                                             RINGTAP_DETAIL_NAME(name));                            \
    if (id != 0) ::ringtap::detail::write_value(id, stamp, __VA_ARGS__);                            \
  } while (false)

#define RINGTAP_DETAIL_COUNT(id, name, ...)                                                         \
  do {                                                                                              \
    const auto id = ::ringtap::detail::admit(::ringtap::detail::count_event, RINGTAP_DETAIL_SITE(), \
                                             RINGTAP_DETAIL_NAME(name));                            \
    if (id != 0) ::ringtap::detail::write_count(id, __VA_ARGS__);                                   \
  } while (false)

#define RINGTAP_DETAIL_SCOPE(name) \
  const ::ringtap::detail::ScopeTimer RINGTAP_DETAIL_UNIQUE(RINGTAP_DETAIL_SITE(), RINGTAP_DETAIL_NAME(name))

#else  // The arguments are still compiled, and count as used.

#define RINGTAP_DETAIL_EMIT(id, ...) \
  static_cast<void>(true ? nullptr : ::ringtap::detail::pointer_to(__VA_ARGS__))
#define RINGTAP_DETAIL_VALUE(id, name, stamp, ...) \
  static_cast<void>(true ? RINGTAP_DETAIL_NAME(name) : ::ringtap::detail::ignore_value(__VA_ARGS__))
#define RINGTAP_DETAIL_COUNT(id, name, ...) \
  static_cast<void>(true ? RINGTAP_DETAIL_NAME(name) : ::ringtap::detail::ignore_count(__VA_ARGS__))
#define RINGTAP_DETAIL_SCOPE(name) static_cast<void>(RINGTAP_DETAIL_NAME(name))

#endif

namespace ringtap {
inline namespace RINGTAP_ABI {

struct ThreadOptions {
  /// A thread that has filled a quarter of its ring wakes a consumer in a long nap, which can cost it
  /// some 30 µs. A thread that opts out never makes a system call under Overflow::drop, not even to
  /// notice its own new name, and needs a ring that holds all it emits in Options::max_nap.
  bool wakes_consumer = true;
};

namespace detail {
RINGTAP_API void prepare_producer(const ThreadOptions& options) noexcept;
}

/// Applies `options` to the calling thread, and gets it its ring now and not at its first emit, which may
/// lock and map memory. With no Monitor it only applies the options. Call it again after renaming the
/// thread, and the very next event has the new name.
RINGTAP_INLINE void prepare_thread(const ThreadOptions& options = {}) noexcept {
  if (RINGTAP_ENABLED) detail::prepare_producer(options);
}

}  // namespace RINGTAP_ABI
}  // namespace ringtap
