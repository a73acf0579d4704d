// Reading one stream, a block at a time, and accounting for every event that is not in it.
#pragma once

#include <array>

#include "recording/block.hpp"
#include "recording/run_directory.hpp"
#include "recording/translator.hpp"

namespace ringtap::recording {

enum class Loss : std::uint8_t { dropped, unrecorded, damaged, deleted };
inline constexpr std::array loss_names{"dropped", "unrecorded", "damaged", "deleted"};

enum class Ending : std::uint8_t { closed, recovered, running, recoverable, unknown };
inline constexpr std::array ending_names{"closed", "recovered", "running", "recoverable", "unknown"};

// Of the application's events.
struct StreamAccount {
  Ending ending = Ending::unknown;
  std::uint64_t read = 0;
  std::array<std::uint64_t, loss_names.size()> lost{};  // by Loss
  std::vector<std::string> notes;                       // on all that is missing, or may be

  bool has_gaps() const noexcept { return !notes.empty() || ending == Ending::recoverable; }
  std::uint64_t all_lost() const noexcept;
};

// Several readers can share one catalogue and one decoder.
class StreamReader {
 public:
  StreamReader(const StoredStream& stream, core::Catalogue& catalogue, BlockDecoder& decoder);

  // Whole events and ticks, with a Gap wherever events are missing. Empty at the end.
  std::span<const Record> next();

  // While it grows, an empty next() is no end: the caller may add to the stream's segments and to the size of
  // its last, and read on.
  void set_growing(bool is_growing) noexcept { is_growing_ = is_growing; }
  bool has_read_its_end() const { return properties_.contains(key::end); }

  // Complete at the end.
  const StreamAccount& account() const noexcept { return account_; }

 private:
  std::optional<Piece> next_piece();
  bool read_block(const BlockHeader& header, std::string_view frame);
  void read_records(const BlockHeader& header, std::span<const Record> records);
  void note_damage(const Piece& piece);
  void skip_to(std::uint64_t events);
  void reach(const Shortfall& shortfall);
  void add_gap(Loss loss, std::uint64_t events);
  void finish();
  void add_last_look();
  void add_notes();

  const StoredStream& stream_;
  core::Catalogue& catalogue_;
  BlockDecoder& decoder_;

  std::size_t segment_ = 0;
  std::optional<SegmentScanner> scanner_;
  std::optional<Translator> translator_;  // ids mean something only within a segment
  Properties properties_;
  bool is_growing_ = false;
  bool is_finished_ = false;
  bool was_overtaken_ = false;  // even the last segment has gone, so no later block counts what is missing

  std::uint64_t events_passed_ = 0;   // read or lost, of those that were in blocks
  std::uint64_t events_claimed_ = 0;  // by any block's header
  Loss cause_of_next_gap_ = Loss::damaged;
  std::uint64_t damaged_pieces_ = 0;
  std::uint64_t time_ = 0;

  std::vector<Record> out_;
  StreamAccount account_;
};

}  // namespace ringtap::recording
