// A quantile sketch that needs no configuration, and merges exactly.
//
// It counts values in OpenTelemetry's exponential buckets at scale 6. A bucket is 1.09% wide, so its
// middle is within 0.55% of all that it holds. Counts live in pages of one octave each, made on first
// use: a latency between a microsecond and a second takes 20 pages, and an outlier adds one.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "simd/kernels.hpp"

namespace ringtap::analysis {

class Sketch {
 public:
  // For each sign. Nanoseconds to years take 55. With more, the smallest magnitudes count as 0.
  static constexpr std::size_t max_octaves = 128;

  static constexpr int scale = 6;

  enum Sign : std::uint8_t { positive, negative };

  // It holds the magnitudes over 2^(index / 64), up to and with 2^((index + 1) / 64).
  struct Bucket {
    int index;
    std::uint64_t count;
  };

  // The values are finite, and lie within `range`. A tight one makes it faster.
  void add(std::span<const double> values, const simd::Kernels& kernels,
           simd::Extremes range = {-std::numeric_limits<double>::max(), std::numeric_limits<double>::max()});
  void merge(const Sketch& other);

  // The inverses of for_each_page() and zeros().
  void add(Sign sign, Bucket bucket);
  void add_zeros(std::uint64_t count) noexcept {
    zeros_ += count;
    count_ += count;
  }

  // Prefetches the pages that were made first, which mostly are those of the usual values.
  void prefetch() const noexcept { sides_[positive].prefetch(); }

  std::uint64_t count() const noexcept { return count_; }
  std::uint64_t zeros() const noexcept { return zeros_; }

  // Calls visit(octave, its 64 counts), from the smallest octave up.
  template <class Visit>
  void for_each_page(Sign sign, Visit visit) const {
    sides_[sign].for_each_page(visit);
  }

  // The middle of the bucket of the rank-th smallest value. Requires 1 <= rank <= count().
  double value_at(std::uint64_t rank) const noexcept;

 private:
  using Page = std::array<std::uint64_t, simd::buckets_per_octave>;

  // The buckets of one sign, by magnitude.
  class Side {
   public:
    // Null where there is no page yet.
    Page* find(int octave) noexcept {
      const auto entry = static_cast<std::size_t>(octave - first_octave_);
      return entry < directory_.size() && directory_[entry] != 0 ? &pages_[directory_[entry] - 1U] : nullptr;
    }

    // Counts them, if their magnitudes span a few octaves that all have their pages.
    bool try_count(std::span<const std::int64_t> buckets, double least, double most) noexcept;

    // Null if the octave is too small to be kept. Values that lose their page are added to `zeros`.
    Page* find_or_make(int octave, std::uint64_t& zeros);

    // Calls visit(octave, page), from the smallest octave up.
    template <class Visit>
    void for_each_page(Visit&& visit) const {
      for (std::size_t entry = 0; entry != directory_.size(); ++entry) {
        if (directory_[entry] != 0)
          visit(first_octave_ + static_cast<int>(entry), pages_[directory_[entry] - 1U]);
      }
    }

    void prefetch() const noexcept;
    std::uint64_t count() const noexcept;
    double magnitude_at(std::uint64_t rank) const noexcept;

   private:
    int first_octave_ = 0;
    std::vector<std::uint8_t> directory_;  // by octave: 1 + the index of its page, or 0
    std::vector<Page> pages_;
  };

  std::array<Side, 2> sides_;  // by Sign
  std::uint64_t zeros_ = 0;    // subnormals too
  std::uint64_t count_ = 0;
};

}  // namespace ringtap::analysis
