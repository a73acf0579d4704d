#include "recording/segment_scanner.hpp"

#include <algorithm>
#include <cstring>

namespace ringtap::recording {

bool has_preamble(const File& file) {
  Preamble preamble;
  const std::string bytes = file.read(0, sizeof preamble);
  if (bytes.size() != sizeof preamble || !bytes.starts_with(bytes_of(preamble.magic))) return false;
  std::memcpy(&preamble, bytes.data(), sizeof preamble);
  if (preamble.version > format_version) {
    throw FormatError{"it has the recording format version " + std::to_string(preamble.version) +
                      ", and this ringtap reads up to version " + std::to_string(format_version) +
                      ": use a newer ringtap"};
  }
  return preamble.version != 0;
}

std::optional<Piece> SegmentScanner::next(const File& file) {
  if (offset_ == 0 && size_ >= sizeof(Preamble) && has_preamble(file)) offset_ = sizeof(Preamble);
  if (offset_ >= size_) return std::nullopt;

  const std::string bytes = read(file, offset_, sizeof(BlockHeader));
  Piece piece{offset_, read_block_header(bytes)};
  if (piece.header) {
    piece.frame = read(file, offset_ + sizeof(BlockHeader), piece.header->stored_bytes);
    piece.is_cut = piece.frame.size() != piece.header->stored_bytes;
    offset_ += sizeof(BlockHeader) + piece.header->stored_bytes;
  } else {
    piece.is_cut = bytes.size() != sizeof(BlockHeader);
    offset_ = find_header(file, offset_ + 1);
  }
  return piece;
}

std::string SegmentScanner::read(const File& file, std::uint64_t offset, std::size_t bytes) const {
  return file.read(offset, std::min(bytes, size_ - std::min(offset, size_)));
}

// The segment's size, if there is none.
std::uint64_t SegmentScanner::find_header(const File& file, std::uint64_t from) const {
  constexpr std::size_t stride = 16 << 10U;
  const BlockHeader blank;
  for (; from < size_; from += stride) {
    const std::string bytes = read(file, from, stride + sizeof(BlockHeader));
    for (std::size_t at = 0; (at = bytes.find(bytes_of(blank.magic), at)) != std::string::npos; ++at) {
      if (read_block_header(std::string_view{bytes}.substr(at))) return from + at;
    }
  }
  return size_;
}

}  // namespace ringtap::recording
