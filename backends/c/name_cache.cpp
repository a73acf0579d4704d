#include "c/name_cache.hpp"

#include <algorithm>

#include "producer/runtime.hpp"

namespace ringtap::c {

void NameCache::Table::put(const NameKey& key, detail::NameId id) const noexcept {
  Slot* slot = first_try(key);
  while (slot->id.load(std::memory_order_relaxed) != 0) slot = after(slot);
  slot->key = key;
  // Release: pairs with the acquire in find(), and publishes the key and the catalogue's entry.
  slot->id.store(id, std::memory_order_release);
}

auto NameCache::table_with_room() -> const Table& {
  constexpr std::size_t first_size = 512;    // 20 KB, in which a few dozen names seldom meet
  constexpr std::size_t slots_per_name = 2;  // at least, so that a search takes 1.5 tries on average
  const Table* const old = table_.load(std::memory_order_relaxed);
  const std::size_t old_size = old != nullptr ? old->size : 0;
  if (old != nullptr && names_ < old_size / slots_per_name) return *old;

  const std::size_t size = std::max(first_size, 2 * old_size);
  const auto* const table = new Table{size, std::make_unique<Slot[]>(size), old};
  for (std::size_t place = 0; place != old_size; ++place) {
    const Slot& slot = old->slots[place];
    if (const detail::NameId id = slot.id.load(std::memory_order_relaxed); id != 0) table->put(slot.key, id);
  }
  // Release: pairs with the acquire in find(), and publishes the slots.
  table_.store(table, std::memory_order_release);
  return *table;
}

detail::NameId NameCache::add(std::string_view name) {
  return core::Runtime::instance().locked([&] {
    if (const detail::NameId known = find(name); known != 0) return known;
    const detail::NameId id = intern_(name);
    // Past the cap the text is "(other)". To keep such names would take memory without bound.
    if (const std::string_view kept = text_of_(id); kept == name) {
      table_with_room().put(NameKey{kept}, id);
      ++names_;
    }
    return id;
  });
}

}  // namespace ringtap::c
