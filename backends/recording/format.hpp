// The layout of a recording on disk. docs/format.md specifies it, and every later release reads it.
//
// A process writes one stream, as a sequence of segment files that each open on their own:
//
//   +----------+--------------+------------+--------------+------------+-- ... --+
//   | Preamble | BlockHeader  | zstd frame | BlockHeader  | zstd frame |         |
//   +----------+--------------+------------+--------------+------------+-- ... --+
//
// A block holds records or entries. Entries are the stream's properties, and the schemas and names that
// the records after them use. Each block of entries is written twice, so that no block is needed to
// read another.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include <ringtap/schema.hpp>

#include "config/properties.hpp"
#include "core/catalogue.hpp"
#include "core/file.hpp"

namespace ringtap::recording {

using config::number_limit;
using config::number_of;
using config::text_of;
using core::File;
using core::Record;
namespace key = config::key;

inline constexpr std::uint32_t format_version = 2;
inline constexpr std::string_view segment_extension = ".ringtap";

struct Preamble {
  std::array<char, 8> magic{'r', 'i', 'n', 'g', 't', 'a', 'p', '\0'};
  std::uint32_t version = format_version;
};

enum class BlockKind : std::uint32_t { entries = 1, records = 2 };

struct BlockHeader {
  std::array<char, 4> magic{'\x89', 'B', 'L', 'K'};
  BlockKind kind = BlockKind::records;
  std::uint32_t stored_bytes = 0;   // of the frame that follows
  std::uint32_t raw_bytes = 0;      // of its content
  std::uint64_t events_before = 0;  // the application's events in all earlier blocks of the stream
  std::uint64_t frame_hash = 0;     // XXH3, 64 bits
  std::uint32_t events = 0;         // the application's events in this block
  std::uint32_t header_hash = 0;    // XXH3 of the bytes before it: the low 32 bits
};

static_assert(sizeof(Preamble) == 12 && sizeof(BlockHeader) == 40);

// What a reader must allow for either size of a block.
inline constexpr std::size_t max_block_bytes = std::size_t{4} << 20U;

// What we write. It fits the second-level cache, and as it is no power of two, the 64 columns of a
// transposed block do not compete for the same cache sets.
inline constexpr std::size_t block_records = 4000;

enum class EntryKind : std::uint8_t {
  property = 1,
  schema = 2,
  label = 3,
  series = 4,
  experiment = 5,
  tags = 6,
  thread = 7
};

// Whether ringtap raised it, and not the application.
inline bool is_own(const Record& record) noexcept { return core::origin_of(record) == core::own_origin; }
inline void mark_as_own(Record& record) noexcept { core::set_origin(record, core::own_origin); }

inline bool is_applications(const Record& record) noexcept {
  return record.event != detail::tick_event && !is_own(record);
}

// The events that are in no block, since the stream began. Each tick has them in its slots 1 and 2.
struct Shortfall {
  std::uint64_t dropped = 0;     // never drained
  std::uint64_t unrecorded = 0;  // delivered, while the recording had no room

  static Shortfall at(const Record& tick) noexcept { return {tick.slots[1], tick.slots[2]}; }
  void add_to(Record& tick) const noexcept {
    tick.slots[1] = dropped;
    tick.slots[2] = unrecorded;
  }

  bool operator==(const Shortfall&) const = default;
};

// A newer format, or something that is no recording. Damage is no error: it is counted and noted.
struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Entries are a stream's properties, and the definitions that give its ids their meaning:
//
//   entry: kind u8, length u32, then that many bytes        text: length u16, then that many bytes
//
// The Translator reads them. It skips kinds that it does not know, and bytes after the parts that it does.
// These two append one to `out`.
void add_property(std::string_view key, std::string_view value, std::string& out);

// Of a schema, a label, a series, an experiment, a set of tags or a thread.
void add_definition(EntryKind kind, std::uint32_t id, const core::Catalogue& catalogue, std::string& out);

// Two events that only a recording has.

// All that can be switched while a process runs, after each change. Both are lists with commas.
struct Settings {
  Text detached{};  // categories whose built-in handler is detached
  Text disabled{};  // categories whose emits are off

  static constexpr auto schema() {
    return describe("ringtap.settings", field::attribute<&Settings::detached>("detached"),
                    field::attribute<&Settings::disabled>("disabled"));
  }
};

// Not stored: the reader puts one wherever it finds that events are missing.
struct Gap {
  Int events{};
  Text cause{};

  static constexpr auto schema() {
    return describe("ringtap.gap", field::attribute<&Gap::events>("events"),
                    field::attribute<&Gap::cause>("cause"));
  }
};

}  // namespace ringtap::recording
