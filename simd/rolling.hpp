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

// Holds, for each window of a chunk, Op over the terms of its values outside the core.
template <class Op>
class Edges {
 public:
  template <class Term>
  Edges(const double* values, const Chunk& chunk, Term term) {
    const std::size_t padded = (chunk.count + lanes - 1) / lanes * lanes;
    // Window j has entering terms [0, j), and leaving terms [j, count - 1) of those that exist yet.
    const std::size_t missing = chunk.count - 1 - chunk.leaving;
    lay_out(values + chunk.begin, chunk.count - 1, lanes, padded + lanes, term);
    Batch running(Op::identity);
    for (std::size_t j = 0; j != padded; j += lanes) {
      running = Op::apply(running, sliding(j));
      running.store_unaligned(results_ + j);
    }
    lay_out(values + chunk.core_begin - chunk.leaving, chunk.leaving, missing, padded + lanes, term);
    running = Batch(Op::identity);
    for (std::size_t j = padded; j != 0;) {
      j -= lanes;
      running = Op::apply(running, sliding(j));
      Op::apply(running, load(results_ + j)).store_unaligned(results_ + j);
    }
  }

  Batch at(std::size_t j) const { return load(results_ + j); }

 private:
  // Makes terms_[0, end) the identity, but for the terms of `count` values from `offset` on.
  template <class Term>
  void lay_out(const double* values, std::size_t count, std::size_t offset, std::size_t end, Term term) {
    const Batch identity(Op::identity);
    for (std::size_t at = 0; at < offset; at += lanes) identity.store_unaligned(terms_ + at);
    std::size_t at = 0;
    for (; at + lanes <= count; at += lanes) term(load(values + at)).store_unaligned(terms_ + offset + at);
    term(load_first(values + at, count - at, 0)).store_unaligned(terms_ + offset + at);
    for (at = offset + count; at < end; at += lanes) identity.store_unaligned(terms_ + at);
  }

  // In each lane, Op over `lanes` terms from that lane's own on. A scan is then one operation a vector,
  // each lane carrying on from itself, with no shuffle and so no code for any one instruction set.
  Batch sliding(std::size_t at) const {
    Batch result = load(terms_ + at);
    for (std::size_t shift = 1; shift != lanes; ++shift)
      result = Op::apply(result, load(terms_ + at + shift));
    return result;
  }

  double terms_[chunk_results + 2 * lanes];
  double results_[chunk_results];
};

RINGTAP_KERNEL inline void rolling_scores(const Rolling& input, double* mean, double* variance, double* z) {
  constexpr double lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  static_assert(lanes <= 8);
  for_each_chunk(input, [&](const Chunk& chunk) {
    // The pivot is in every window, so the sums' cancellation costs at most log10(window) digits, and
    // a window of equal values has a variance of exactly 0.
    const double pivot = input.values[chunk.begin - 1];
    const Deviations core =
        deviations_from(pivot, input.values + chunk.core_begin, chunk.begin - chunk.core_begin);
    const Edges<Sum> sums{input.values, chunk, [&](Batch x) { return x - Batch(pivot); }};
    const Edges<Sum> squares{input.values, chunk,
                             [&](Batch x) { return (x - Batch(pivot)) * (x - Batch(pivot)); }};

    for (std::size_t j = 0; j < chunk.count; j += lanes) {
      const std::size_t i = chunk.begin + j;
      const std::size_t left = chunk.count - j;
      const Batch zero(0.0);
      const Batch one(1.0);
      const Batch n = xsimd::min(Batch(static_cast<double>(i)) + load(lane_numbers),
                                 Batch(static_cast<double>(input.window)));
      const Batch sum = Batch(core.sum) + sums.at(j);
      const Batch offset = sum / n;
      const Batch m2 = Batch(core.sum_of_squares) + squares.at(j) - sum * offset;
      const Batch spread = xsimd::select(m2 < zero, zero, m2) / xsimd::max(n - one, one);
      const Batch value = left >= lanes ? load(input.values + i) : load_first(input.values + i, left, pivot);
      const Batch distance = (value - Batch(pivot)) - offset;
      store_first(Batch(pivot) + offset, mean + (i - input.first), left);
      store_first(spread, variance + (i - input.first), left);
      store_first(xsimd::select(distance == zero, zero, distance / xsimd::sqrt(spread)),
                  z + (i - input.first), left);
    }
  });
}

RINGTAP_KERNEL inline void rolling_extremes(const Rolling& input, double* min, double* max) {
  for_each_chunk(input, [&](const Chunk& chunk) {
    const auto itself = [](Batch x) { return x; };
    const Extremes core = extremes(input.values + chunk.core_begin, chunk.begin - chunk.core_begin);
    const Edges<Min> lowest{input.values, chunk, itself};
    const Edges<Max> highest{input.values, chunk, itself};
    for (std::size_t j = 0; j < chunk.count; j += lanes) {
      const std::size_t result = chunk.begin + j - input.first;
      store_first(Min::apply(Batch(core.min), lowest.at(j)), min + result, chunk.count - j);
      store_first(Max::apply(Batch(core.max), highest.at(j)), max + result, chunk.count - j);
    }
  });
}

}  // namespace
}  // namespace ringtap::simd
