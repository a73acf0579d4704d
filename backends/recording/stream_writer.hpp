// Writing one stream: its segments, their rotation, and the definitions that each one needs.
#pragma once

#include <array>
#include <deque>
#include <filesystem>

#include "recording/block.hpp"

namespace ringtap::recording {

std::filesystem::path segment_path(const std::filesystem::path& directory, std::string_view stream,
                                   std::uint64_t segment);

// How far a stream has been written.
struct Place {
  std::uint64_t segment = 0;
  std::uint64_t bytes = 0;  // 0: the stream has no segment yet
  std::uint64_t events = 0;

  std::uint64_t next_segment() const noexcept { return bytes != 0 ? segment + 1 : segment; }
};

// A call that throws std::system_error has written nothing, and can be made again.
class StreamWriter {
 public:
  // For `max_bytes`: no limit, and no rotation either.
  static constexpr std::uint64_t one_segment = ~std::uint64_t{0};

  // It begins a new segment after `start`. With more than `max_bytes` on disk (0: no limit), it deletes the
  // oldest of its own segments.
  StreamWriter(std::filesystem::path directory, Properties properties, const core::Catalogue& catalogue,
               std::uint64_t max_bytes, Place start = {});

  Place place() const noexcept { return place_; }

  // Writes one block of whole events, and overwrites their times. With none, it only creates the segment.
  void write(std::span<Record> records);

  // Ends the stream with these properties, and waits until the disk has its last segment.
  void end(const Properties& ending);

  // Closes the file until the next call. A host may then fork, or close descriptors that are not its own.
  void close_file() noexcept { file_.reset(); }

 private:
  struct Segment {
    std::uint64_t number;
    std::uint64_t bytes;
  };

  struct NameField {
    EntryKind kind;
    std::uint16_t offset;
  };

  void prepare();
  bool can_continue();
  std::uint32_t define_names(std::span<const Record> records);
  void define(EntryKind kind, std::uint32_t id);
  void add_properties(const Properties& properties);
  void seal_entries();
  void commit(std::uint32_t events);
  void make_room();

  const std::filesystem::path directory_;
  Properties properties_;
  const core::Catalogue& catalogue_;
  const std::uint64_t max_bytes_;

  Place place_;
  bool has_segment_ = false;  // of its own making, at place_
  std::optional<File> file_;
  std::deque<Segment> earlier_;
  std::uint64_t earlier_bytes_ = 0;

  std::array<std::vector<bool>, 8> is_defined_;      // in this segment: by EntryKind, then by id
  std::vector<std::vector<NameField>> name_fields_;  // by event, for those that are defined

  // The call in progress.
  bool is_in_progress_ = false;
  bool begins_segment_ = false;
  std::string entries_;
  std::string out_;
  BlockEncoder encoder_;
};

}  // namespace ringtap::recording
