// The layout of a record, the unit of all that travels from a producer to the pipeline.
//
//   0        8       10           12        14              15           16                 64
//   +--------+-------+------------+---------+---------------+------------+------------------+
//   |  time  | event | experiment | present | continuations | tick_slots | six 8-byte slots |
//   +--------+-------+------------+---------+---------------+------------+------------------+
//
// The slots begin the event's payload: its fields, widest first (see schema.hpp), then the bytes of
// its texts. A longer payload runs on through `continuations` further records, which have no header
// and are published together with the first. A record holds no pointer, and unused bytes are zero.
// Once it is drained, `tick_slots` says which thread it came from: see core/origin.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ringtap/detail/config.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

using EventId = std::uint16_t;
using ExperimentId = std::uint16_t;
using NameId = std::uint32_t;  // of a Label, a Series or Tags; 0 is "none"

inline constexpr std::size_t record_slots = 6;

struct alignas(64) Record {
  std::uint64_t time;          // in a ring, clock ticks (0: not stamped); once drained, Unix nanoseconds
  EventId event;               // index of its schema in the catalogue
  ExperimentId experiment;     // in a ring, 0 stands for Options::name
  std::uint16_t present;       // bit i: field i was set
  std::uint8_t continuations;  // records that follow and belong to this one
  std::uint8_t tick_slots;     // bit i: slot i is a duration in ticks, which the drain makes nanoseconds
  std::uint64_t slots[record_slots];
};

inline constexpr std::size_t record_header_bytes = offsetof(Record, slots);
inline constexpr std::size_t record_payload_bytes = sizeof(Record) - record_header_bytes;

// A good kilobyte holds an exception's reason, and still fits the smallest ring several times.
inline constexpr std::size_t max_payload_continuations = 16;
inline constexpr std::size_t max_payload_bytes =
    record_payload_bytes + max_payload_continuations * sizeof(Record);
inline constexpr std::size_t max_continuations = max_payload_continuations + 1;  // one may name the thread

// Ids that are the same in every catalogue. All others are handed out on first use.
inline constexpr EventId unregistered_event = 0;  // a call site before its first emit
inline constexpr EventId refused_event = 1;       // a call site that found the catalogue full
inline constexpr EventId tick_event = 2;
inline constexpr EventId value_event = 3;
inline constexpr EventId scope_event = 4;
inline constexpr EventId count_event = 5;
inline constexpr std::size_t max_event_types = 4096;
inline constexpr EventId new_writer_event = max_event_types;  // only in a ring: see ring.hpp

static_assert(sizeof(Record) == 64 && record_header_bytes == 16);
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields are packed into slots by shifting");

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
