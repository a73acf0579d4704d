// The kernels that reduce a span to a few numbers: moments, extremes, the fitted line and correlations.
#pragma once

#include "batch.hpp"
#include "simd/kernels.hpp"

namespace ringtap::simd {
namespace {  // NOLINT(google-build-namespaces): see batch.hpp

// An operation's running result in four chains: one would wait on each addition's latency.
template <class Op>
struct Accumulator {
  Batch chains[4] = {Batch(Op::identity), Batch(Op::identity), Batch(Op::identity), Batch(Op::identity)};

  void add(std::size_t chain, Batch batch) { chains[chain] = Op::apply(chains[chain], batch); }
  double result() const {
    return across_lanes<Op>(Op::apply(Op::apply(chains[0], chains[1]), Op::apply(chains[2], chains[3])));
  }
};

// Calls visit(chain, read) for each vector's worth of [0, size). read(values, filler) gives that part of
// `values`, and in the last vector `filler` for the lanes beyond the end.
template <class Visit>
void for_each_vector(std::size_t size, Visit visit) {
  const auto whole = [](std::size_t at) {
    return [at](const double* values, double) { return load(values + at); };
  };
  std::size_t at = 0;
  for (; at + 4 * lanes <= size; at += 4 * lanes) {
    visit(0, whole(at));
    visit(1, whole(at + lanes));
    visit(2, whole(at + 2 * lanes));
    visit(3, whole(at + 3 * lanes));
  }
  for (; at + lanes <= size; at += lanes) visit(0, whole(at));
  if (at != size)
    visit(1, [&](const double* values, double filler) { return load_first(values + at, size - at, filler); });
}

struct Deviations {
  double sum;
  double sum_of_squares;
};

inline Deviations deviations_from(double centre, const double* values, std::size_t size) {
  Accumulator<Sum> sum;
  Accumulator<Sum> squares;
  for_each_vector(size, [&](std::size_t chain, auto read) {
    const Batch deviation = read(values, centre) - Batch(centre);
    sum.add(chain, deviation);
    squares.add(chain, deviation * deviation);
  });
  return {sum.result(), squares.result()};
}

RINGTAP_KERNEL inline Extremes extremes(const double* values, std::size_t size) {
  Accumulator<Min> min;
  Accumulator<Max> max;
  for_each_vector(size, [&](std::size_t chain, auto read) {
    min.add(chain, read(values, Min::identity));
    max.add(chain, read(values, Max::identity));
  });
  return {min.result(), max.result()};
}

// The corrected two-pass algorithm: the second pass also measures the first one's rounding error.
RINGTAP_KERNEL inline Moments moments(const double* values, std::size_t size) {
  if (size == 0) return {0, 0, 0, 0, infinity, -infinity};
  Accumulator<Sum> sum;
  Accumulator<Min> min;
  Accumulator<Max> max;
  for_each_vector(size, [&](std::size_t chain, auto read) {
    sum.add(chain, read(values, Sum::identity));
    min.add(chain, read(values, Min::identity));
    max.add(chain, read(values, Max::identity));
  });
  const auto count = static_cast<double>(size);
  const double lowest = min.result();
  const double highest = max.result();
  // Within the range, so that equal values have no deviation at all.
  const double centre = Max::apply(lowest, Min::apply(highest, sum.result() / count));
  const Deviations deviations = deviations_from(centre, values, size);
  const double residual = deviations.sum / count;
  const double m2 = deviations.sum_of_squares - deviations.sum * residual;
  return {size, centre, residual, m2 < 0 ? 0 : m2, lowest, highest};
}

RINGTAP_KERNEL inline Line fit_line(const double* x, const double* y, std::size_t size) {
  const Moments of_x = moments(x, size);
  const Moments of_y = moments(y, size);
  Accumulator<Sum> products;
  for_each_vector(size, [&](std::size_t chain, auto read) {
    products.add(chain,
                 (read(x, of_x.centre) - Batch(of_x.centre)) * (read(y, of_y.centre) - Batch(of_y.centre)));
  });
  const double co_moment = products.result() - static_cast<double>(size) * of_x.residual * of_y.residual;
  const double slope = of_x.m2 > 0 ? co_moment / of_x.m2 : 0;
  const double r_squared = of_y.m2 > 0 ? slope * (co_moment / of_y.m2) : 0;
  const double intercept = (of_y.centre - slope * of_x.centre) + (of_y.residual - slope * of_x.residual);
  return {slope, intercept, r_squared > 1 ? 1 : r_squared};
}

RINGTAP_KERNEL inline double correlation(const double* x, const double* y, std::size_t size) {
  const Line line = fit_line(x, y, size);
  return __builtin_copysign(__builtin_sqrt(line.r_squared), line.slope);
}

RINGTAP_KERNEL inline void autocorrelation(const double* values, std::size_t size, std::size_t lags,
                                           double* out) {
  double squares = 0;
  for (std::size_t lag = 0; lag != lags; ++lag) {
    Accumulator<Sum> products;
    for_each_vector(size - lag, [&](std::size_t chain, auto read) {
      products.add(chain, read(values, 0) * read(values + lag, 0));
    });
    const double sum = products.result();
    if (lag == 0) squares = sum;
    out[lag] = squares > 0 ? sum / squares : 0;
  }
}

}  // namespace
}  // namespace ringtap::simd
