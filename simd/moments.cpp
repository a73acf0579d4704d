#include "simd/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ringtap::simd {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

double Moments::mean() const noexcept { return count != 0 ? centre + residual : not_a_number; }

double Moments::stddev() const noexcept {
  return count > 1 ? std::sqrt(m2 / static_cast<double>(count - 1)) : not_a_number;
}

// Chan, Golub and LeVeque's pairwise update.
void Moments::merge(const Moments& other) noexcept {
  if (other.count == 0) return;
  if (count == 0) {
    *this = other;
    return;
  }
  const double delta = (other.centre - centre) + (other.residual - residual);
  const double share = static_cast<double>(other.count) / static_cast<double>(count + other.count);
  m2 += other.m2 + delta * delta * share * static_cast<double>(count);
  count += other.count;
  min = std::min(min, other.min);
  max = std::max(max, other.max);

  // Knuth's two-sum: the centre takes what it can hold of the move, and the residual exactly the rest.
  const double move = residual + delta * share;
  const double sum = centre + move;
  const double taken = sum - centre;
  residual = (centre - (sum - taken)) + (move - taken);
  centre = sum;
}

}  // namespace ringtap::simd
