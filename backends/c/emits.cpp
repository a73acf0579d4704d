// Values, counts, scopes and training steps.
#include <ringtap/emit.hpp>

#include "c/errors.hpp"
#include "c/handle.hpp"
#include "c/name_cache.hpp"

namespace ringtap::c {
namespace {

using ScopeHandle = Handle<ringtap_scope, detail::ScopeTimer>;

constinit NameCache series_names{
    [](std::string_view name) { return detail::intern_series(name, nullptr, 0); }, detail::series_name};

template <class Emit>
__attribute__((cold, noinline)) int emit_to_new_series(std::string_view name, Emit emit) noexcept {
  if (detail::is_busy()) {  // a signal handler has interrupted ringtap, which may hold its lock
    detail::count_stray_drop();
    return RINGTAP_OK;
  }
  return guarded([&] {
    emit(series_names.add(name));
    return RINGTAP_OK;
  });
}

// Calls `emit` with the id of the series `name`, if `event` is on.
template <class Emit>
RINGTAP_INLINE int emit_to_series(detail::EventId event, const char* name, Emit emit) noexcept {
  if (name == nullptr) return refuse("ringtap: the name is null");
  const std::string_view text{name};
  if (text.empty() || text.size() > detail::max_name_bytes)
    return refuse("ringtap: a name has 1 to 1,024 bytes");
  if (detail::gate_of(event) != detail::Gate::open) return RINGTAP_OK;
  const detail::NameId series = series_names.find(text);
  if (RINGTAP_UNLIKELY(series == 0)) return emit_to_new_series(text, emit);
  emit(series);
  return RINGTAP_OK;
}

}  // namespace
}  // namespace ringtap::c

using namespace ringtap;
using namespace ringtap::c;

int ringtap_value(const char* name, double value) {
  return emit_to_series(detail::value_event, name, [value](detail::NameId series) {
    detail::write_value(series, detail::stamp_now, value);
  });
}

int ringtap_count(const char* name, double amount) {
  return emit_to_series(detail::count_event, name,
                        [amount](detail::NameId series) { detail::write_count(series, amount); });
}

int ringtap_training_step(std::int64_t step, double loss) {
  RINGTAP_EMIT(training::Step{.step = step, .loss = loss});
  return RINGTAP_OK;
}

int ringtap_scope_begin(ringtap_scope* scope, const char* name) {
  if (scope == nullptr) return refuse("ringtap: the scope is null");
  ScopeHandle::clear(*scope);
  return emit_to_series(detail::scope_event, name, [scope, name](detail::NameId series) {
    std::atomic<detail::NameId> call_site{series};
    ScopeHandle::begin(*scope, call_site, name);
  });
}

int ringtap_scope_end(ringtap_scope* scope) {
  return ScopeHandle::end(scope, [](detail::ScopeTimer& /*emits as it dies*/) {});
}
