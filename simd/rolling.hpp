// The rolling kernels. They never subtract a value that leaves a window, so a huge one leaves no trace.
//
// The results come in chunks of at most a window's length. All windows of a chunk share a core:
//
//   values:   ... [ leaving ) [        core        ) [ entering ) ...
//   window j:          [ ---- + -------------------- + --- )
//                   a suffix of `leaving`, the core, and a prefix of `entering`
//
// The core is one reduction for the whole chunk, and the suffixes and prefixes are one scan each.
#pragma once

#include "batch.hpp"
#include "reductions.hpp"
#include "simd/kernels.hpp"

namespace ringtap::simd {
namespace {  // NOLINT(google-build-namespaces): see batch.hpp

inline constexpr std::size_t chunk_results = 256;  // the scratch arrays stay within the first-level cache

// The results for values[begin] and the `count` - 1 after it.
struct Chunk {
  std::size_t begin;
  std::size_t count;
  std::size_t core_begin;  // the core ends at `begin`, and is never empty
  std::size_t leaving;     // how many values before the core are in some window
};

template <class Visit>
void for_each_chunk(const Rolling& input, Visit visit) {
  const std::size_t most = input.window < chunk_results ? input.window : chunk_results;
  const auto window_start = [&](std::size_t i) { return i > input.window ? i - input.window : 0; };
  for (std::size_t begin = input.first; begin < input.size; begin += most) {
    const std::size_t count = input.size - begin < most ? input.size - begin : most;
    const std::size_t core_begin = window_start(begin + count - 1);
    visit(Chunk{begin, count, core_begin, core_begin - window_start(begin)});
  }
}

// What a rolling kernel knows of some values, for each of a vector's worth of windows.
struct Sums {
  Batch sum;
  Batch squares;

  static Sums of(Batch terms) { return {terms, terms * terms}; }
  Sums with(Sums other) const { return {sum + other.sum, squares + other.squares}; }
};

struct Ranges {
  Batch min;
  Batch max;

  static Ranges of(Batch terms) { return {terms, terms}; }
  Ranges with(Ranges other) const { return {Min::apply(min, other.min), Max::apply(max, other.max)}; }
};

// The terms of a chunk's values outside the core. Window j has entering terms [0, j), and leaving terms
// [j, count - 1) of those that exist yet.
//
// Make it before the core is reduced. Its scans read across what it has stored, which stalls if that is
// fresh.
class Edges {
 public:
  // The term of `neutral` pads them, and so must change no window's result.
  template <class Term>
  Edges(const double* values, const Chunk& chunk, double neutral, Term term)
      : padded_{(chunk.count + lanes - 1) / lanes * lanes}, padding_{term(Batch(neutral))} {
    const auto lay_out = [&](const double* from, std::size_t count, double* terms, std::size_t offset) {
      for (std::size_t at = 0; at < offset; at += lanes) padding_.store_unaligned(terms + at);
      std::size_t at = 0;
      for (; at + lanes <= count; at += lanes) term(load(from + at)).store_unaligned(terms + offset + at);
      if (at != count) term(load_first(from + at, count - at, neutral)).store_unaligned(terms + offset + at);
      padding_.store_unaligned(terms + offset + count);
      padding_.store_unaligned(terms + offset + count + lanes);
    };
    lay_out(values + chunk.begin, chunk.count, entering_, lanes);
    lay_out(values + chunk.core_begin - chunk.leaving, chunk.leaving, leaving_,
            chunk.count - 1 - chunk.leaving);
  }

  // The terms of the values that come just after the windows from j on.
  Batch next_terms(std::size_t j) const { return load(entering_ + lanes + j); }

  // Calls visit(j, summary of the whole windows from j on), for each vector's worth of them.
  template <class Summary, class Visit>
  void for_each_window(Summary core, Visit visit) const {
    Summary older[chunk_results / lanes];
    Summary running = Summary::of(padding_);
    for (std::size_t j = padded_; j != 0;) {
      j -= lanes;
      running = running.with(sliding<Summary>(leaving_ + j));
      older[j / lanes] = running.with(core);
    }
    running = Summary::of(padding_);
    for (std::size_t j = 0; j != padded_; j += lanes) {
      running = running.with(sliding<Summary>(entering_ + j));
      visit(j, running.with(older[j / lanes]));
    }
  }

 private:
  // In each lane, the summary of `lanes` terms from that lane's own on. A scan is then one operation a
  // vector, each lane carrying on from itself, with no shuffle and so no code for any one instruction set.
  template <class Summary>
  static Summary sliding(const double* terms) {
    Summary result = Summary::of(load(terms));
#pragma GCC unroll 8
    for (std::size_t shift = 1; shift != lanes; ++shift)
      result = result.with(Summary::of(load(terms + shift)));
    return result;
  }

  std::size_t padded_;
  Batch padding_;
  alignas(Batch) double entering_[chunk_results + 3 * lanes];  // after a vector of padding
  alignas(Batch) double leaving_[chunk_results + 2 * lanes];
};

RINGTAP_KERNEL inline void rolling_scores(const Rolling& input, double* mean, double* variance, double* z) {
  constexpr double lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  static_assert(lanes <= 8);
  const Rolling own = input;  // which no store of a result can change, so it stays in registers
  const Batch zero(0.0);
  const Batch one(1.0);
  const Batch window(static_cast<double>(own.window));
  // A division takes as long as ten multiplications, and full windows all divide by the same two numbers.
  struct Shares {
    Batch of_mean;
    Batch of_variance;
  };
  const auto shares_of = [&](Batch n) { return Shares{one / n, one / xsimd::max(n - one, one)}; };
  const Shares of_full_window = shares_of(window);

  for_each_chunk(own, [&](const Chunk& chunk) {
    // The pivot is in every window, so the sums' cancellation costs at most log10(window) digits, and
    // a window of equal values has a variance of exactly 0.
    const double pivot = own.values[chunk.begin - 1];
    const Edges edges{own.values, chunk, pivot, [&](Batch x) { return x - Batch(pivot); }};
    const Deviations core =
        deviations_from(pivot, own.values + chunk.core_begin, chunk.begin - chunk.core_begin);

    edges.for_each_window(Sums{Batch(core.sum), Batch(core.sum_of_squares)}, [&](std::size_t j, Sums sums) {
      const std::size_t i = chunk.begin + j;
      const Shares shares =
          i >= own.window ? of_full_window
                          : shares_of(xsimd::min(Batch(static_cast<double>(i)) + load(lane_numbers), window));
      const Batch offset = sums.sum * shares.of_mean;
      const Batch m2 = sums.squares - sums.sum * offset;
      const Batch spread = xsimd::select(m2 < zero, zero, m2) * shares.of_variance;
      const Batch distance = edges.next_terms(j) - offset;
      const std::size_t left = chunk.count - j;
      store_first(Batch(pivot) + offset, mean + (i - own.first), left);
      store_first(spread, variance + (i - own.first), left);
      store_first(xsimd::select(distance == zero, zero, distance / xsimd::sqrt(spread)), z + (i - own.first),
                  left);
    });
  });
}

RINGTAP_KERNEL inline void rolling_extremes(const Rolling& input, double* min, double* max) {
  for_each_chunk(input, [&](const Chunk& chunk) {
    const double in_every_window = input.values[chunk.begin - 1];
    const Edges edges{input.values, chunk, in_every_window, [](Batch x) { return x; }};
    const Extremes core = extremes(input.values + chunk.core_begin, chunk.begin - chunk.core_begin);
    edges.for_each_window(Ranges{Batch(core.min), Batch(core.max)}, [&](std::size_t j, Ranges ranges) {
      const std::size_t result = chunk.begin + j - input.first;
      store_first(ranges.min, min + result, chunk.count - j);
      store_first(ranges.max, max + result, chunk.count - j);
    });
  });
}

}  // namespace
}  // namespace ringtap::simd
