// Finds a name's id from its text, with no lock. A C call has no call site to keep an id in, and its
// pointer says nothing: a caller may pass every name in the same buffer.
#pragma once

#include <atomic>
#include <memory>

#include <ringtap/names.hpp>

#include "c/name_key.hpp"

namespace ringtap::c {

// A hash table that only grows, and is never freed. It has only names that the catalogue has, and points to
// the catalogue's texts, so Options::max_names bounds it. A name is not empty.
class NameCache {
 public:
  using Intern = detail::NameId (*)(std::string_view name);
  using TextOf = std::string_view (*)(detail::NameId id) noexcept;

  constexpr NameCache(Intern intern, TextOf text_of) noexcept : intern_{intern}, text_of_{text_of} {}

  // 0 if it has not been added.
  RINGTAP_INLINE detail::NameId find(std::string_view name) const noexcept {
    // Acquire: pairs with the release in table_with_room(), and makes the table's slots visible.
    const Table* const table = table_.load(std::memory_order_acquire);
    if (RINGTAP_UNLIKELY(table == nullptr)) return 0;
    const NameKey key{name};
    for (const Slot* slot = table->first_try(key);; slot = table->after(slot)) {
      // Acquire: pairs with the release in Table::put(), and makes the name visible, here and in turn to
      // the consumer.
      const detail::NameId id = slot->id.load(std::memory_order_acquire);
      if (RINGTAP_UNLIKELY(id == 0) || RINGTAP_LIKELY(slot->key == key)) return id;
    }
  }

  // Interns the name, under the runtime's lock. Throws std::bad_alloc.
  detail::NameId add(std::string_view name);

 private:
  struct Slot {
    std::atomic<detail::NameId> id;  // 0: it is free. Once this is set, the slot never changes.
    NameKey key;
  };

  struct Table {
    std::size_t size;
    std::unique_ptr<Slot[]> slots;
    const Table* outgrown;  // other threads may still be reading it

    Slot* first_try(const NameKey& key) const noexcept { return &slots[(key.hash() >> 32U) * size >> 32U]; }
    Slot* after(const Slot* slot) const noexcept {
      const auto next = static_cast<std::size_t>(slot + 1 - slots.get());
      return &slots[next != size ? next : 0];
    }
    void put(const NameKey& key, detail::NameId id) const noexcept;
  };

  const Table& table_with_room();

  const Intern intern_;
  const TextOf text_of_;
  std::atomic<const Table*> table_{nullptr};
  std::size_t names_ = 0;
};

}  // namespace ringtap::c
