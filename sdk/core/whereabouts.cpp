#include "core/whereabouts.hpp"

#include <algorithm>
#include <cstring>

#include "core/clock.hpp"
#include "core/encode.hpp"

namespace ringtap::core {

static_assert(most_names + plain_series_reserved + 2 <= detail::OpenScopes::series_mask);

void read_open_scopes(const detail::OpenScopes& scopes, std::uint64_t ticks, double nanoseconds_per_tick,
                      std::vector<SeenScope>& seen) {
  const std::size_t first = seen.size();
  for (const auto& each : scopes.slots) {
    // Acquire: pairs with the release in open_scope(), and makes the series' name and the thread's visible.
    const std::uint64_t slot = each.load(std::memory_order_acquire);
    if (slot == 0) continue;
    const std::array name{scopes.thread_name[0].load(std::memory_order_relaxed),
                          scopes.thread_name[1].load(std::memory_order_relaxed)};
    detail::RingWriter writer{static_cast<std::uint32_t>(scopes.thread_id.load(std::memory_order_relaxed)),
                              {}};
    std::memcpy(writer.name, name.data(), sizeof writer.name);
    seen.push_back({slot, StoredThread::of(writer),
                    to_nanoseconds(detail::OpenScopes::ticks_since(slot, ticks), nanoseconds_per_tick)});
  }
  std::ranges::stable_sort(std::span{seen}.subspan(first), std::greater{}, &SeenScope::nanoseconds);
}

std::vector<Record> encode_look(std::span<const SeenScope> seen, const Catalogue& catalogue, EventId event,
                                std::int64_t time) {
  constexpr std::size_t most_scopes = 256;  // of all threads; an outbox always has room for them
  std::vector<Record> records;
  const auto add = [&](const OpenScope& scope) {
    auto encoded = EncodedEvent::of(event, scope);
    encoded.front().time = static_cast<std::uint64_t>(time);
    set_origin(encoded.front(), own_origin);
    records.insert(records.end(), encoded.records().begin(), encoded.records().end());
  };
  if (seen.empty()) add({.index = 0});
  for (std::int64_t index = 0; const SeenScope& each : seen.first(std::min(seen.size(), most_scopes))) {
    const ThreadInfo thread = each.thread.info();
    add({index++, thread.id, thread.name, catalogue.series(each.series()).name,
         std::chrono::nanoseconds{each.nanoseconds}});
  }
  return records;
}

}  // namespace ringtap::core
