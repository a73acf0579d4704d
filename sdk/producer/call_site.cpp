// The out-of-line half of the public headers: registering call sites and names.
#include <ringtap/detail/call_site.hpp>

#include <algorithm>
#include <cerrno>

#include "producer/runtime.hpp"

namespace ringtap::inline RINGTAP_ABI::detail {
namespace {

core::Runtime& runtime() { return core::Runtime::instance(); }

// By hash, the set of tags that was last made with it. A server's threads find their requests' tags here,
// and meet at no lock. It has four places for each set that there can be, so few sets share one.
std::atomic<NameId> recent_tags[4 * core::TagLimits{}.sets];

// Runs `add` for an emit, which may not throw or deadlock. If it cannot, that emit is dropped.
template <class Id, class Add>
Id fill_site(std::atomic<Id>& site, Add add) noexcept {
  const int saved_errno = errno;
  try {
    if (!is_busy()) {
      const Id id = add();
      // Release: pairs with the acquire in admit(), and publishes the catalogue's entry.
      site.store(id, std::memory_order_release);
      errno = saved_errno;
      return id;
    }
  } catch (const std::exception&) {  // out of memory
    errno = saved_errno;
  }
  count_stray_drop();
  return 0;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): the runtime is made by the time that a gate asks
EventId admit_event(std::atomic<EventId>& site, const Schema& schema) noexcept {
  EventId event = site.load(std::memory_order_acquire);
  if (event == unregistered_event) event = fill_site(site, [&] { return runtime().add_event(schema); });
  if (event == refused_event) count_stray_drop();
  const Gate gate = gate_of(event);
  core::EmitFilter* const filter = gate == Gate::ask ? runtime().filter() : nullptr;
  return gate == Gate::open || (filter != nullptr && filter->admits(event)) ? event : EventId{0};
}

NameId admit_name(std::atomic<NameId>& site, const char* name) noexcept {
  return fill_site(site, [&] { return intern_series(name, nullptr, 0); });
}

NameId intern_label(std::string_view text) {
  return runtime().add_name([&](Catalogue& catalogue) { return catalogue.add_label(text); });
}

NameId intern_series(std::string_view name, const LabelText* labels, std::size_t count, SeriesRole role) {
  return runtime().add_name([&](Catalogue& catalogue) {
    return catalogue.add_series(name, {labels, count}, role);
  });
}

ExperimentId intern_experiment(std::string_view name) {
  return runtime().add_name([&](Catalogue& catalogue) { return catalogue.add_experiment(name); });
}

NameId intern_tags(const LabelText* pairs, std::size_t count) {
  const std::span<const LabelText> wanted{pairs, count};
  const Catalogue& known = runtime().catalogue();
  std::atomic<NameId>& recent = recent_tags[core::hash_of_tags(wanted) % std::size(recent_tags)];
  // Acquire: pairs with the release below, and makes the set visible, here and in turn to the consumer.
  if (const NameId id = recent.load(std::memory_order_acquire); known.tag_set(id).equals(wanted)) return id;
  const NameId id = runtime().add_name([&](Catalogue& catalogue) { return catalogue.add_tags(wanted); });
  // Release: pairs with the acquire above. A set that lost a value could never be found here.
  if (known.tag_set(id).equals(wanted)) recent.store(id, std::memory_order_release);
  return id;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only making the runtime can throw, and an id proves it made
std::string_view label_text(NameId label) noexcept {
  return label != 0 ? runtime().catalogue().label(label) : std::string_view{};
}

// NOLINTNEXTLINE(bugprone-exception-escape): likewise
std::string_view series_name(NameId series) noexcept {
  return series != 0 ? std::string_view{runtime().catalogue().series(series).name} : std::string_view{};
}

// NOLINTNEXTLINE(bugprone-exception-escape): likewise
std::string_view tag_value(NameId tags, std::string_view key) noexcept {
  if (tags == 0) return {};
  for (const auto& [own_key, value] : runtime().catalogue().tags(tags)) {
    if (own_key == key) return value;
  }
  return {};
}

void declare(const Schema& schema) { runtime().add_event(schema); }

}  // namespace ringtap::inline RINGTAP_ABI::detail

namespace ringtap::inline RINGTAP_ABI {

std::vector<Schema> known_events() {
  std::vector<Schema> schemas;
  const detail::Catalogue& catalogue = core::Runtime::instance().catalogue();
  core::Runtime::instance().locked([&] {
    for (std::size_t event = detail::value_event; event != catalogue.event_count(); ++event) {
      schemas.push_back(catalogue.event(static_cast<detail::EventId>(event)));
    }
  });
  std::ranges::stable_sort(schemas, {}, &Schema::name);
  return schemas;
}

}  // namespace ringtap::inline RINGTAP_ABI
