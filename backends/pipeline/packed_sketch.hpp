// A Sketch as exporters hold it: read-only, in one allocation, and mostly an eighth of the size.
//
//   zeros (8 bytes), then for each page of one sign, by rising octave, and then of the other:
//   | octave (2) | sign (1) | width (1) | 64 counts of `width` bytes each, the fewest that hold them all |
//
// All is in this machine's byte order. With no samples it has no bytes.
#pragma once

#include <cstring>
#include <optional>
#include <string>

#include "analysis/sketch.hpp"

namespace ringtap::pipeline {

class PackedSketch {
 public:
  using Sign = analysis::Sketch::Sign;
  using Bucket = analysis::Sketch::Bucket;

  PackedSketch() = default;
  explicit PackedSketch(const analysis::Sketch& sketch);

  // The inverse of bytes(). Nothing if they are not whole.
  static std::optional<PackedSketch> from_bytes(std::string bytes);
  const std::string& bytes() const noexcept { return bytes_; }

  void merge(const PackedSketch& other);

  std::uint64_t zeros() const noexcept { return bytes_.empty() ? 0 : read<std::uint64_t>(0); }

  // Those that are not empty, by rising index.
  std::vector<Bucket> buckets(Sign sign) const;

  // Calls visit(index of the first bucket, an array of counts), from the smallest octave up.
  template <class Visit>
  void for_each_page(Sign sign, Visit visit) const {
    for (std::size_t at = first_page; at < bytes_.size();) {
      const auto header = read<Header>(at);
      if (header.sign == sign) {
        with_count_type(header.width, [&]<class Count>(Count) {
          visit(header.octave * simd::buckets_per_octave, read<Counts<Count>>(at + sizeof header));
        });
      }
      at += page_bytes(header.width);
    }
  }

 private:
  struct Header {
    std::int16_t octave;
    Sign sign;
    std::uint8_t width;
  };
  static_assert(sizeof(Header) == 4);

  template <class Count>
  using Counts = std::array<Count, simd::buckets_per_octave>;

  static constexpr std::size_t first_page = sizeof(std::uint64_t);

  static constexpr std::size_t page_bytes(std::size_t width) noexcept {
    return sizeof(Header) + width * simd::buckets_per_octave;
  }

  template <class Visit>
  static void with_count_type(std::size_t width, Visit visit) {
    if (width == 1) return visit(std::uint8_t{});
    if (width == 2) return visit(std::uint16_t{});
    if (width == 4) return visit(std::uint32_t{});
    visit(std::uint64_t{});
  }

  template <class Value>
  Value read(std::size_t at) const noexcept {
    Value value;
    std::memcpy(&value, bytes_.data() + at, sizeof value);
    return value;
  }

  std::string bytes_;
};

}  // namespace ringtap::pipeline
