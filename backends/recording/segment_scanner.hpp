// Walking through the blocks of one segment, and finding the next one after damage.
#pragma once

#include <filesystem>
#include <optional>

#include "core/file.hpp"
#include "recording/block.hpp"

namespace ringtap::recording {

// Whether the file begins as a segment does. Throws FormatError if its format is newer than ours.
bool has_preamble(const File& file);

// A block, or a stretch in which there is none.
struct Piece {
  std::uint64_t offset = 0;
  std::optional<BlockHeader> header{};
  std::string frame{};
  bool is_cut = false;  // the file ends inside it
};

// It holds no file, so a thousand can be open at once.
class SegmentScanner {
 public:
  // What is appended after `size` is not seen.
  explicit SegmentScanner(std::uint64_t size) noexcept : size_{size} {}

  std::optional<Piece> next(const File& file);

 private:
  std::string read(const File& file, std::uint64_t offset, std::size_t bytes) const;
  std::uint64_t find_header(const File& file, std::uint64_t from) const;

  std::uint64_t size_;
  std::uint64_t offset_ = 0;
};

}  // namespace ringtap::recording
