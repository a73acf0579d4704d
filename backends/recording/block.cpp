#include "recording/block.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include <xxhash.h>
#include <zstd.h>

#include "simd/kernels.hpp"

namespace ringtap::recording {
namespace {

// Transposed, a block is runs and noise, and higher levels find little more in either.
constexpr int compression_level = 1;

std::uint32_t hash_of_fields(const BlockHeader& header) noexcept {
  return static_cast<std::uint32_t>(hash_of(bytes_of(header).substr(0, offsetof(BlockHeader, header_hash))));
}

// Whether the file begins as a segment does. Throws FormatError if its format is newer than ours.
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

}  // namespace

std::uint64_t hash_of(std::string_view bytes) noexcept { return XXH3_64bits(bytes.data(), bytes.size()); }

BlockEncoder::BlockEncoder() : context_{ZSTD_createCCtx(), ZSTD_freeCCtx} {
  if (!context_) throw std::bad_alloc{};
}

void BlockEncoder::add(BlockHeader header, std::string_view content, std::string& out) {
  frame_.resize(std::max(frame_.size(), ZSTD_compressBound(content.size())));
  const std::size_t size = ZSTD_compressCCtx(context_.get(), frame_.data(), frame_.size(), content.data(),
                                             content.size(), compression_level);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc{};  // with room for its bound, nothing else can fail
  const std::string_view frame{frame_.data(), size};
  header.stored_bytes = static_cast<std::uint32_t>(size);
  header.raw_bytes = static_cast<std::uint32_t>(content.size());
  header.frame_hash = hash_of(frame);
  header.header_hash = hash_of_fields(header);
  out.append(bytes_of(header)).append(frame);
}

void BlockEncoder::add_records(BlockHeader header, std::span<Record> records, std::string& out) {
  std::uint64_t previous = 0;
  for (std::size_t i = 0; i < records.size(); i += records[i].continuations + std::size_t{1})
    records[i].time -= std::exchange(previous, records[i].time);
  columns_.resize(std::max(columns_.size(), records.size_bytes()));
  simd::transpose(reinterpret_cast<const char*>(records.data()), records.size(), sizeof(Record),
                  columns_.data());
  add(header, {columns_.data(), records.size_bytes()}, out);
}

std::optional<BlockHeader> read_block_header(std::string_view bytes) noexcept {
  BlockHeader header;
  if (bytes.size() < sizeof header || !bytes.starts_with(bytes_of(header.magic))) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  const bool is_sound = header.header_hash == hash_of_fields(header) &&
                        header.stored_bytes <= max_block_bytes && header.raw_bytes <= max_block_bytes &&
                        header.events_before < number_limit;
  return is_sound ? std::optional{header} : std::nullopt;
}

BlockDecoder::BlockDecoder() : context_{ZSTD_createDCtx(), ZSTD_freeDCtx} {
  if (!context_) throw std::bad_alloc{};
}

std::optional<std::string_view> BlockDecoder::content(const BlockHeader& header, std::string_view frame) {
  if (frame.size() != header.stored_bytes || hash_of(frame) != header.frame_hash) return std::nullopt;
  content_.resize(header.raw_bytes);
  const std::size_t size =
      ZSTD_decompressDCtx(context_.get(), content_.data(), content_.size(), frame.data(), frame.size());
  return size == content_.size() ? std::optional<std::string_view>{content_} : std::nullopt;
}

std::optional<std::span<const Record>> BlockDecoder::records(const BlockHeader& header,
                                                             std::string_view frame) {
  const auto columns = content(header, frame);
  if (!columns || columns->size() % sizeof(Record) != 0) return std::nullopt;
  records_.resize(columns->size() / sizeof(Record));
  simd::transpose(columns->data(), sizeof(Record), records_.size(), reinterpret_cast<char*>(records_.data()));
  std::uint64_t time = 0;
  std::size_t i = 0;
  for (; i < records_.size(); i += records_[i].continuations + std::size_t{1})
    records_[i].time = time += records_[i].time;
  if (i != records_.size()) return std::nullopt;
  return records_;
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
