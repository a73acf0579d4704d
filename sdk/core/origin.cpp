#include "core/origin.hpp"

#include <algorithm>
#include <cstring>

#include "core/text.hpp"

namespace ringtap::core {
namespace {

std::string_view until_zero(const char* text, std::size_t bytes) noexcept {
  return {text, strnlen(text, bytes)};
}

}  // namespace

StoredThread StoredThread::of(ThreadInfo thread) noexcept {
  StoredThread stored{thread.id};
  utf8_prefix(thread.name, stored.name.size()).copy(stored.name.data(), stored.name.size());
  return stored;
}

StoredThread StoredThread::of(const detail::RingWriter& writer) noexcept {
  return of(ThreadInfo{writer.id, until_zero(writer.name, sizeof writer.name)});
}

StoredThread StoredThread::in_trailer(const detail::Record& trailer) noexcept {
  StoredThread stored;
  std::memcpy(static_cast<void*>(&stored), &trailer, sizeof stored);
  return stored;
}

ThreadInfo StoredThread::info() const noexcept { return {id, until_zero(name.data(), name.size())}; }

Origin ThreadTable::add(const StoredThread& thread, std::size_t room) noexcept {
  if (thread == StoredThread{}) return unknown_origin;
  const std::span known = all();
  auto index = static_cast<std::size_t>(std::ranges::find(known, thread) - known.begin());
  if (index == known.size()) {
    // Two add at once only if a Monitor gave up waiting for its consumer, and another has begun.
    if (is_adding_.exchange(true)) return origin_in_trailer;
    index = size_.load(std::memory_order_relaxed);
    const bool has_room = index < std::min(room, capacity);
    if (has_room) {
      threads_[index] = thread;
      size_.store(index + 1, std::memory_order_release);  // Release: pairs with the acquire in all()
    }
    is_adding_.store(false);
    if (!has_room) return origin_in_trailer;
  }
  return static_cast<Origin>(first_numbered_origin + index);
}

ThreadInfo thread_of(const detail::Record& first, const ThreadTable& table) noexcept {
  const Origin origin = origin_of(first);
  if (origin != origin_in_trailer) return is_numbered(origin) ? table[origin].info() : ThreadInfo{};
  const detail::Record& trailer = (&first)[first.continuations];
  return {StoredThread::in_trailer(trailer).id,
          until_zero(reinterpret_cast<const char*>(&trailer) + offsetof(StoredThread, name),
                     sizeof(StoredThread::name))};
}

}  // namespace ringtap::core
