#include "pipeline/packed_sketch.hpp"

#include <algorithm>
#include <bit>

#include "analysis/prefetch.hpp"

namespace ringtap::pipeline {
namespace {

constexpr std::array both_signs{analysis::Sketch::positive, analysis::Sketch::negative};

template <class Page>
std::uint8_t width_of(const Page& page) noexcept {
  std::uint64_t bits = 0;
#pragma GCC unroll 64
  for (const std::uint64_t count : page) bits |= count;
  return bits >> 8 == 0 ? 1 : bits >> 16 == 0 ? 2 : bits >> 32 == 0 ? 4 : 8;
}

}  // namespace

PackedSketch::PackedSketch(const analysis::Sketch& sketch) {
  if (sketch.count() == 0) return;
  const auto each_page = [&](auto visit) {
    for (const Sign sign : both_signs)
      sketch.for_each_page(sign, [&](int octave, const auto& page) { visit(sign, octave, page); });
  };
  each_page([](Sign, int, const auto& page) { analysis::prefetch(page.data(), sizeof page); });
  std::size_t size = first_page;
  each_page([&](Sign, int, const auto& page) { size += page_bytes(width_of(page)); });
  bytes_.reserve(size);

  const auto append = [&](const auto& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  append(sketch.zeros());
  each_page([&](Sign sign, int octave, const auto& page) {
    const auto counts = page;  // no byte that is written can be part of a copy, so the loop is vectorised
    const Header header{static_cast<std::int16_t>(octave), sign, width_of(counts)};
    append(header);
    with_count_type(header.width, [&]<class Count>(Count) {
      Counts<Count> narrow;
      std::ranges::transform(counts, narrow.begin(),
                             [](std::uint64_t count) { return static_cast<Count>(count); });
      append(narrow);
    });
  });
}

std::optional<PackedSketch> PackedSketch::from_bytes(std::string bytes) {
  PackedSketch sketch;
  sketch.bytes_ = std::move(bytes);
  std::size_t at = sketch.bytes_.empty() ? 0 : first_page;
  while (at + sizeof(Header) <= sketch.bytes_.size()) {
    const std::size_t width = sketch.read<Header>(at).width;
    if (!std::has_single_bit(width) || width > sizeof(std::uint64_t)) return std::nullopt;
    at += page_bytes(width);
  }
  if (at != sketch.bytes_.size()) return std::nullopt;
  return sketch;
}

// Through a Sketch, whose bound on octaves then holds for the sum too.
void PackedSketch::merge(const PackedSketch& other) {
  analysis::Sketch sum;
  for (const PackedSketch* each : std::array<const PackedSketch*, 2>{this, &other}) {
    sum.add_zeros(each->zeros());
    for (const Sign sign : both_signs) {
      for (const Bucket& bucket : each->buckets(sign)) sum.add(sign, bucket);
    }
  }
  *this = PackedSketch{sum};
}

std::vector<PackedSketch::Bucket> PackedSketch::buckets(Sign sign) const {
  std::vector<Bucket> filled;
  for_each_page(sign, [&](int index, const auto& counts) {
    // With no branch on a count, as it is chance which of a tail's buckets are empty.
    std::array<Bucket, simd::buckets_per_octave> of_page;
    Bucket* end = of_page.data();
    for (const std::uint64_t count : counts) {
      *end = {index++, count};
      end += count != 0 ? 1 : 0;
    }
    filled.reserve(bytes_.size() / page_bytes(1) * of_page.size());
    filled.insert(filled.end(), of_page.data(), end);
  });
  return filled;
}

}  // namespace ringtap::pipeline
