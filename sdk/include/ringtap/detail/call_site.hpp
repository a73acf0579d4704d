// The functions that the macros forward to. A call site registers on first use, and caches its id.
#pragma once

#include <ringtap/detail/emit.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

// The cold halves of admit(). They fill `site`, and return the id to emit under, or 0 for no emit.
RINGTAP_API __attribute__((cold)) EventId admit_event(std::atomic<EventId>& site,
                                                      const Schema& schema) noexcept;
RINGTAP_API __attribute__((cold)) NameId admit_name(std::atomic<NameId>& site, const char* name) noexcept;

// RINGTAP_EMIT learns its argument's type from this, in a branch that is never taken.
template <class E>
constexpr const E* pointer_to(const E& /*event*/) noexcept {
  return nullptr;
}

template <class E>
RINGTAP_INLINE EventId admit(const E* /*for deduction*/) noexcept {
  // Acquire: pairs with the release in admit_event(), so that the consumer in turn sees the schema.
  const EventId event = EventType<E>::id.load(std::memory_order_acquire);
  const Gate gate = gate_of(event);
  if (RINGTAP_LIKELY(gate == Gate::open)) {
    if (event == unregistered_event) __builtin_unreachable();  // its gate never opens; this saves a test
    return event;
  }
  return gate == Gate::closed ? EventId{0} : admit_event(EventType<E>::id, EventType<E>::schema);
}

RINGTAP_INLINE NameId admit(EventId event, std::atomic<NameId>& site, const char* name) noexcept {
  if (gate_of(event) != Gate::open) return 0;
  // Acquire: pairs with the release in admit_name(), so that the consumer in turn sees the name.
  const NameId series = site.load(std::memory_order_acquire);
  return RINGTAP_LIKELY(series != 0) ? series : admit_name(site, name);
}

// One record, written at the end, carries the duration: losing a record cannot leave half a scope.
class ScopeTimer {
 public:
  RINGTAP_INLINE ScopeTimer(std::atomic<NameId>& site, const char* name) noexcept
      : series_{admit(scope_event, site, name)} {
    if (series_ == 0) return;
    start_ = start_timing();
    place_ = open_scope(series_, start_);
  }

  RINGTAP_INLINE ~ScopeTimer() {
    if (series_ == 0) return;
    close_scope(place_, series_, start_);
    if (gate_of(scope_event) != Gate::open) return;
    const std::uint64_t end = read_clock();
    write(scope_event, {0b11, 0b1, {end - start_, series_}}, end);
  }

  ScopeTimer(const ScopeTimer&) = delete;
  ScopeTimer& operator=(const ScopeTimer&) = delete;

 private:
  NameId series_;
  unsigned place_ = 0;
  std::uint64_t start_ = 0;
};

// Under RINGTAP_DISABLE, these check the arguments that write_value() and write_count() would get.
constexpr const char* ignore_value(Real /*value*/, Int /*step*/ = {}) noexcept { return nullptr; }
constexpr const char* ignore_count(Real /*count*/) noexcept { return nullptr; }

template <std::size_t size>
constexpr const char* checked_name(const char (&name)[size]) noexcept {
  static_assert(size > 1 && size <= max_name_bytes + 1, "a name has 1 to 1,024 bytes");
  return name;
}

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
