// Fuzzes the reader of recordings. An input is a segment.
#include <cstring>
#include <random>

#include "fuzz/replay.hpp"
#include "recording/block.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

using namespace ringtap::recording;

// Changes the content of the block at `offset`, and gives it the right hashes.
bool mutate_block(std::string& segment, std::size_t offset) {
  static BlockDecoder decoder;
  static BlockEncoder encoder;
  const auto header = read_block_header(std::string_view{segment}.substr(offset));
  if (!header) return false;
  const auto decoded =
      decoder.content(*header, segment.substr(offset + sizeof *header, header->stored_bytes));
  if (!decoded || decoded->empty()) return false;

  std::string content{*decoded};
  const std::size_t size =
      LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(content.data()), content.size(), content.size());
  if (header->kind == BlockKind::entries) content.resize(size);
  std::string block;
  encoder.add(*header, content, block);
  const std::string original = segment.substr(offset, sizeof *header + header->stored_bytes);
  for (std::size_t at = offset; (at = segment.find(original, at)) != std::string::npos; at += block.size())
    segment.replace(at, original.size(), block);  // entries have a second copy
  return true;
}

}  // namespace

// Plain mutations would all end at a checksum, so most are made behind one.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  std::minstd_rand random{seed};
  std::string segment{reinterpret_cast<const char*>(data), size};
  const BlockHeader blank;
  const std::size_t offset = segment.rfind(bytes_of(blank.magic), random() % (size + 1));
  if (random() % 8 == 0 || offset == std::string::npos || !mutate_block(segment, offset) ||
      segment.size() > most)
    return LLVMFuzzerMutate(data, size, most);
  return segment.copy(reinterpret_cast<char*>(data), segment.size());
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ringtap::fuzz;
  write_file(folder() / "input.ringtap", {reinterpret_cast<const char*>(data), size});
  replay(folder(), size);
  return 0;
}
