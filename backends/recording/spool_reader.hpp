// Reading a dead process's spool. It may have been cut, damaged or made by a stranger, so nothing in it is
// trusted; and it is read, not mapped, so none of that can raise a signal.
#pragma once

#include <functional>

#include "recording/spool_layout.hpp"
#include "recording/translator.hpp"

namespace ringtap::recording {

class SpoolReader {
 public:
  // Whether its process got as far as being able to emit.
  static bool is_made(const File& file);

  // Reads the header and the names. Throws FormatError if the spool is of a newer version, or unusable.
  explicit SpoolReader(const File& file);

  const Properties& properties() const noexcept { return properties_; }
  const core::Catalogue& catalogue() const noexcept { return catalogue_; }
  const Place& place() const noexcept { return header_.written.get().place; }
  Time last_tick_time() const noexcept { return Time{std::chrono::nanoseconds{header_.drained.get().time}}; }

  struct Remainder {
    Shortfall shortfall;  // with the events that could not be read as `unrecorded`
    bool is_incomplete;   // there may have been more, in private memory
  };

  // Hands over all that is not on disk, in order and a block at a time, in the ids of catalogue().
  Remainder read(const std::function<void(std::span<Record>)>& write) const;

  // The scopes that its threads were in as it died, as events with this id. read() ends with them.
  std::vector<Record> last_look(core::EventId event, std::int64_t not_before) const;

 private:
  struct Span {
    Extent::Kind kind;
    std::uint64_t offset;
    std::uint64_t bytes;
  };

  struct RingEvent {
    std::int64_t time;
    std::size_t first;
    detail::RingWriter writer;
  };

  void read_extents();
  void read_threads();
  bool read_queue(std::uint64_t offset, std::uint64_t capacity, std::uint64_t from, std::uint64_t to,
                  std::vector<Record>& out) const;
  bool read_ring(const Span& extent, std::vector<Record>& records, std::vector<RingEvent>& events,
                 std::uint64_t& dropped) const;

  const File& file_;
  const std::uint64_t size_;
  SpoolHeader header_{};
  std::vector<Span> extents_;
  core::Catalogue catalogue_;
  Translator translator_{catalogue_};
  Properties properties_;
  core::EventId open_scope_event_ = 0;
};

}  // namespace ringtap::recording
