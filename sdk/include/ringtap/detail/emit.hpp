// Writing an event of a known type straight into the thread's ring, however many records it takes.
#pragma once

#include <ringtap/detail/codec.hpp>
#include <ringtap/detail/producer.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

// For `piece <= size <= 2 * piece`: the first bytes and the last, which may overlap.
template <std::size_t piece>
RINGTAP_INLINE void copy_both_ends(char* to, const char* from, std::size_t size) noexcept {
  __builtin_memcpy(to, from, piece);
  __builtin_memcpy(to + size - piece, from + size - piece, piece);
}

// Returns the end of the copy. For the usual lengths, a call of memcpy() would cost as much as the clock.
template <class T>
RINGTAP_INLINE char* copy_text([[maybe_unused]] const T& field, char* to) noexcept {
  if constexpr (std::is_same_v<T, Text>) {
    const char* from = field.value().data();
    const std::size_t size = field.value().size();
    // Or GCC warns of reads past a short array, in the branches that its length rules out.
    if (!__builtin_constant_p(size)) __asm__("" : "+r"(from));
    if (size >= 32 && size <= 64) {
      copy_both_ends<32>(to, from, size);
    } else if (size >= 16 && size < 32) {
      copy_both_ends<16>(to, from, size);
    } else if (size != 0) {
      __builtin_memcpy(to, from, size);
    }
    return to + size;
  } else {
    return to;
  }
}

template <class E, std::size_t words, auto... members, std::size_t... word>
RINGTAP_INLINE void store_payload(char* payload, const E& event, const FixedPart<words>& fixed,
                                  const Description<members...>* /*for deduction*/,
                                  std::index_sequence<word...> /*for deduction*/) noexcept {
  // Not a loop, which makes GCC copy the words through the stack.
  (__builtin_memcpy(payload + word * 8, &fixed.slots[word], 8), ...);
  char* end = payload + EventType<E>::description.fixed_bytes;
  ((end = copy_text(event.*members, end)), ...);
}

// For an event with texts, or with more fields than a record holds.
template <class E>
RINGTAP_INLINE void write_in_place(EventId id, const E& event, std::uint64_t stamp,
                                   std::uint8_t tick_slots) noexcept {
  using Type = EventType<E>;
  constexpr std::size_t words = (Type::description.fixed_bytes + 7) / 8;
  const std::size_t bytes = Type::description.fixed_bytes + text_bytes(event, &Type::description);
  const std::size_t continuations = (record_header_bytes + bytes - 1) / sizeof(Record);

  const std::uint32_t idle = producer.tag;
  if (RINGTAP_UNLIKELY((idle & event_half) != 0)) return count_stray_drop();
  const std::uint32_t tag = idle | id;
  set_tag(tag);
  const std::uint64_t head = producer.head;
  if (RINGTAP_UNLIKELY(bytes > max_payload_bytes || is_past_limit(head + continuations))) {
    set_tag(idle);
    LongContents contents;
    pack(event, contents);
    return write_long(id, contents, stamp, tick_slots);
  }
  Record* const records = record_at(head);
  prefetch_for_write(records[0]);
  if (continuations != 0) {
    prefetch_for_write(records[continuations]);
    add_as_only_writer(producer.ring->continuations, continuations);
  }
  records[continuations] = {};  // unused bytes are zero
  FixedPart<words> fixed{};
  pack(event, fixed);
  store_header(records[0], stamp, tag, fixed.present, continuations, tick_slots);
  store_payload(reinterpret_cast<char*>(records) + record_header_bytes, event, fixed, &Type::description,
                std::make_index_sequence<words>{});
  publish(head + continuations + 1);
  set_tag(idle);
}

template <class E>
RINGTAP_INLINE void emit(EventId id, const E& event, std::uint64_t stamp = stamp_now,
                         std::uint8_t tick_slots = 0) noexcept {
  if constexpr (EventType<E>::fits_one_record) {
    Contents contents{};
    pack(event, contents);
    contents.tick_slots = tick_slots;
    write(id, contents, stamp);
  } else {
    write_in_place(id, event, stamp, tick_slots);
  }
}

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
