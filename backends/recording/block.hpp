// Blocks: packing records or entries into one, finding them in a segment, and unpacking them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/file.hpp"
#include "recording/format.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace ringtap::recording {

std::uint64_t hash_of(std::string_view bytes) noexcept;

template <class Layout>
std::string_view bytes_of(const Layout& layout) noexcept {
  return {reinterpret_cast<const char*>(&layout), sizeof layout};
}

class BlockEncoder {
 public:
  BlockEncoder();

  // Appends a block of `content` to `out`. The caller gives the header's kind and its counts of events.
  void add(BlockHeader header, std::string_view content, std::string& out);

  // The same for whole events, whose times it overwrites with differences.
  void add_records(BlockHeader header, std::span<Record> records, std::string& out);

 private:
  std::shared_ptr<ZSTD_CCtx_s> context_;
  std::string columns_;
  std::string frame_;
};

// Nothing unless `bytes` begin with a header whose hash is right and whose sizes are within the limit.
std::optional<BlockHeader> read_block_header(std::string_view bytes) noexcept;

// What it returns lasts until its next call, and is nothing for a damaged block.
class BlockDecoder {
 public:
  BlockDecoder();

  std::optional<std::string_view> content(const BlockHeader& header, std::string_view frame);

  // No event runs past their end. All else about them is the Translator's to check.
  std::optional<std::span<const Record>> records(const BlockHeader& header, std::string_view frame);

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
  std::string content_;
  std::vector<Record> records_;
};

// A block, or a stretch in which there is none.
struct Piece {
  std::uint64_t offset = 0;
  std::optional<BlockHeader> header{};
  std::string frame{};
  bool is_cut = false;  // the file ends inside it
};

// Walks through the blocks of one segment, and finds the next one after damage.
// It holds no file, so a thousand can be open at once.
class SegmentScanner {
 public:
  // What is appended after `size` is not seen.
  explicit SegmentScanner(std::uint64_t size) noexcept : size_{size} {}

  std::optional<Piece> next(const File& file);

  // For a segment that is still being written.
  void grow_to(std::uint64_t size) noexcept { size_ = size; }
  void go_back_to(const Piece& piece) noexcept { offset_ = piece.offset; }
  bool is_at_end() const noexcept { return offset_ >= size_; }

 private:
  std::string read(const File& file, std::uint64_t offset, std::size_t bytes) const;
  std::uint64_t find_header(const File& file, std::uint64_t from) const;

  std::uint64_t size_;
  std::uint64_t offset_ = 0;
};

}  // namespace ringtap::recording
