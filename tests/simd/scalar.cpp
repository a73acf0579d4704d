#include "simd/scalar.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace ringtap::simd {
namespace {

Extremes extremes(const double* values, std::size_t size) {
  Extremes range{Moments{}.min, Moments{}.max};
  for (std::size_t i = 0; i != size; ++i)
    range = {std::min(range.min, values[i]), std::max(range.max, values[i])};
  return range;
}

template <class Real>
Moments moments(const double* values, std::size_t size) {
  if (size == 0) return {};
  Moments result{size};
  Real sum = 0;
  for (std::size_t i = 0; i != size; ++i) {
    sum += values[i];
    result.min = std::min(result.min, values[i]);
    result.max = std::max(result.max, values[i]);
  }
  const Real mean = result.min == result.max ? result.min : sum / static_cast<Real>(size);
  Real m2 = 0;
  for (std::size_t i = 0; i != size; ++i) m2 += (values[i] - mean) * (values[i] - mean);
  result.centre = static_cast<double>(mean);
  result.residual = static_cast<double>(mean - result.centre);
  result.m2 = static_cast<double>(m2);
  return result;
}

template <class Real>
Line fit_line(const double* x, const double* y, std::size_t size) {
  Real sum_x = 0;
  Real sum_y = 0;
  for (std::size_t i = 0; i != size; ++i) {
    sum_x += x[i];
    sum_y += y[i];
  }
  const Real mean_x = sum_x / static_cast<Real>(size);
  const Real mean_y = sum_y / static_cast<Real>(size);
  Real xx = 0;
  Real xy = 0;
  Real yy = 0;
  for (std::size_t i = 0; i != size; ++i) {
    xx += (x[i] - mean_x) * (x[i] - mean_x);
    xy += (x[i] - mean_x) * (y[i] - mean_y);
    yy += (y[i] - mean_y) * (y[i] - mean_y);
  }
  const Real slope = xx > 0 ? xy / xx : 0;
  return {static_cast<double>(slope), static_cast<double>(mean_y - slope * mean_x),
          static_cast<double>(yy > 0 ? slope * xy / yy : 0)};
}

template <class Real>
double correlation(const double* x, const double* y, std::size_t size) {
  const Line line = fit_line<Real>(x, y, size);
  return std::copysign(std::sqrt(line.r_squared), line.slope);
}

template <class Real>
void autocorrelation(const double* values, std::size_t size, std::size_t lags, double* out) {
  Real squares = 0;
  for (std::size_t lag = 0; lag != lags; ++lag) {
    Real sum = 0;
    for (std::size_t i = lag; i != size; ++i) sum += Real{values[i]} * values[i - lag];
    if (lag == 0) squares = sum;
    out[lag] = squares > 0 ? static_cast<double>(sum / squares) : 0;
  }
}

template <class Real>
void bucket_indices(const double* values, std::size_t size, std::int64_t* indices) {
  for (std::size_t i = 0; i != size; ++i) {
    const Real magnitude = std::abs(values[i]);
    indices[i] = static_cast<std::int64_t>(std::ceil(std::log2(magnitude) * buckets_per_octave)) - 1;
  }
}

void scores_by_definition(const Rolling& input, double* mean, double* variance, double* z) {
  for (std::size_t i = input.first; i < input.size; ++i) {
    const std::size_t count = std::min(i, input.window);
    const Moments window = moments<long double>(input.values + i - count, count);
    const double distance = (input.values[i] - window.centre) - window.residual;
    *mean++ = window.mean();
    *variance = count > 1 ? window.m2 / static_cast<double>(count - 1) : 0;
    *z++ = distance == 0 ? 0 : distance / std::sqrt(*variance);
    ++variance;
  }
}

void extremes_by_definition(const Rolling& input, double* min, double* max) {
  for (std::size_t i = input.first; i < input.size; ++i) {
    const std::size_t count = std::min(i, input.window);
    const Extremes range = extremes(input.values + i - count, count);
    *min++ = range.min;
    *max++ = range.max;
  }
}

// Like the kernel, it is given no state, so it sums the first window afresh.
void scores_by_running_sums(const Rolling& input, double* mean, double* variance, double* z) {
  const double pivot = input.values[input.first - 1];
  double sum = 0;
  double squares = 0;
  const auto add = [&](double value, double sign) {
    sum += sign * (value - pivot);
    squares += sign * (value - pivot) * (value - pivot);
  };
  for (std::size_t i = input.first - std::min(input.first, input.window); i != input.first; ++i)
    add(input.values[i], 1);
  for (std::size_t i = input.first; i < input.size; ++i) {
    const auto count = static_cast<double>(std::min(i, input.window));
    const double offset = sum / count;
    const double spread = (squares - sum * offset) / std::max(count - 1, 1.0);
    *mean++ = pivot + offset;
    *variance++ = spread;
    *z++ = (input.values[i] - pivot - offset) / std::sqrt(spread);
    add(input.values[i], 1);
    if (i >= input.window) add(input.values[i - input.window], -1);
  }
}

template <class Better>
void best_by_queue(const Rolling& input, double* best, Better better) {
  static thread_local std::vector<std::size_t> queue;
  queue.resize(input.size);
  std::size_t front = 0;
  std::size_t back = 0;
  for (std::size_t i = input.first - std::min(input.first, input.window); i < input.size; ++i) {
    if (i >= input.first) {
      if (queue[front] + input.window < i) ++front;
      *best++ = input.values[queue[front]];
    }
    while (back != front && !better(input.values[queue[back - 1]], input.values[i])) --back;
    queue[back++] = i;
  }
}

void extremes_by_queues(const Rolling& input, double* min, double* max) {
  best_by_queue(input, min, std::less{});
  best_by_queue(input, max, std::greater{});
}

}  // namespace

const Kernels scalar_oracle{"oracle",
                            moments<long double>,
                            extremes,
                            scores_by_definition,
                            extremes_by_definition,
                            fit_line<long double>,
                            bucket_indices<long double>,
                            correlation<long double>,
                            autocorrelation<long double>};

const Kernels scalar_baseline{"scalar",
                              moments<double>,
                              extremes,
                              scores_by_running_sums,
                              extremes_by_queues,
                              fit_line<double>,
                              bucket_indices<double>,
                              correlation<double>,
                              autocorrelation<double>};

}  // namespace ringtap::simd
