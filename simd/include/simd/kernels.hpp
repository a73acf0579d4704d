// Numeric kernels over spans of doubles. They know nothing of events.
//
// Every input is finite. Any length and alignment will do, and instruction sets differ only by
// rounding. Squares overflow beyond about 1e154 and vanish below 1e-154, as in any two-pass code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ringtap::simd {

// Count, mean, variance and range, in a form that merges without losing digits.
struct Moments {
  std::uint64_t count = 0;
  // The mean is centre + residual. With one double, its rounding would leak into m2 at every merge,
  // and cost the variance of 10000000.2 ± 0.1 its eighth digit.
  double centre = 0;
  double residual = 0;
  double m2 = 0;  // sum of squared deviations from the mean
  double min = __builtin_inf();
  double max = -__builtin_inf();

  // NaN of no values.
  double mean() const noexcept;
  // With n - 1, so NaN of fewer than two.
  double stddev() const noexcept;

  void merge(const Moments& other) noexcept;
};

struct Extremes {
  double min;
  double max;
};

// The least-squares line y = intercept + slope * x.
struct Line {
  double slope;
  double intercept;
  double r_squared;  // 0 where x or y is constant
};

// A rolling kernel's input. It has one result for each i in [first, size), which describes the up to
// `window` values before values[i]. Requires first >= 1 and window >= 1.
struct Rolling {
  const double* values;
  std::size_t first;
  std::size_t size;
  std::size_t window;
};

// Bucket i of a sketch is (2^(i/64), 2^((i+1)/64)]: OpenTelemetry's exponential histogram at scale 6.
inline constexpr int buckets_per_octave = 64;

// The kernels of one instruction set. They take pointers, so that no inline function of the standard
// library is compiled for an instruction set that the linker might then give to everyone.
struct Kernels {
  const char* name;

  // Of no values, min is +infinity and max is -infinity.
  Moments (*moments)(const double* values, std::size_t size);
  Extremes (*extremes)(const double* values, std::size_t size);

  // Variance has n - 1, and is 0 for one value. The z-score of values[i] against a window with no
  // variance is 0 or infinite. No result is touched by a value that has left its window.
  void (*rolling_scores)(const Rolling& input, double* mean, double* variance, double* z);
  void (*rolling_extremes)(const Rolling& input, double* min, double* max);

  // Requires size >= 1.
  Line (*fit_line)(const double* x, const double* y, std::size_t size);

  // The bucket of each value's magnitude: the same on every instruction set, exact for powers of two,
  // and off by one only within 1e-13 of another boundary. Meaningless for zero and subnormals.
  void (*bucket_indices)(const double* values, std::size_t size, std::int64_t* indices);

  // Pearson's r, or 0 where x or y is constant. Requires size >= 1.
  double (*correlation)(const double* x, const double* y, std::size_t size);

  // Of values whose mean is 0: for each lag below `lags`, the sum of values[i] * values[i + lag] over the sum
  // of their squares, or 0 if that is. Requires lags <= size.
  void (*autocorrelation)(const double* values, std::size_t size, std::size_t lags, double* out);
};

// Those that this CPU can run, the widest first.
std::vector<const Kernels*> supported_kernels();

// The widest if `name` is empty. Throws std::invalid_argument if this CPU has none of that name.
const Kernels& choose_kernels(std::string_view name);

// choose_kernels() for RINGTAP_SIMD, read once.
const Kernels& kernels();

// to[column * rows + row] = from[row * columns + column], for bytes that do not overlap. Like bytes of like
// rows then lie together, and compress far better.
void transpose(const char* from, std::size_t rows, std::size_t columns, char* to) noexcept;

}  // namespace ringtap::simd
