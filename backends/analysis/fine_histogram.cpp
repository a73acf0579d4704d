#include "analysis/fine_histogram.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace ringtap::analysis {
namespace {

// Values that spread beyond this share of their size fill some ten of the Sketch's buckets.
constexpr double fine_band = 0.05;

// The first bins are a few units in the last place wide, and their numbers fit an integer.
constexpr int finest_bits = 50;

// The median, if most values are near it.
std::optional<double> centre_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  if (std::abs(*middle) < 1e-250 || std::abs(*middle) > 1e250) return std::nullopt;
  const auto is_near = [&](double value) {
    return std::abs(value - *middle) < fine_band * std::abs(*middle);
  };
  if (4 * std::ranges::count_if(values, is_near) < 3 * std::ssize(values)) return std::nullopt;
  return *middle;
}

}  // namespace

// The latest values come first, as many series settle only after a warm-up.
std::optional<FineHistogram> FineHistogram::of(const std::vector<double>& values) {
  std::optional<double> centre = centre_of({values.end() - std::ssize(values) / 4, values.end()});
  if (!centre) centre = centre_of(values);
  if (!centre) return std::nullopt;
  FineHistogram histogram{*centre};
  histogram.add(values);
  return histogram;
}

FineHistogram::FineHistogram(double centre)
    : sign_{std::copysign(1.0, centre)},
      low_{std::abs(centre) * (1 - fine_band)},
      high_{std::abs(centre) * (1 + fine_band)},
      per_unit_{std::ldexp(1.0, finest_bits - std::ilogb(centre))},
      first_{static_cast<std::int64_t>(std::abs(centre) * per_unit_)},
      last_{first_},
      counts_(bins) {}

inline void FineHistogram::add(double value, std::uint64_t count) noexcept {
  const double magnitude = sign_ * value;
  if (magnitude < low_ || magnitude > high_) {
    (magnitude < low_ ? below_ : above_) += count;
    return;
  }
  const auto bin = [&] { return static_cast<std::int64_t>(magnitude * per_unit_); };
  if (bin() < first_ || bin() > last_) [[unlikely]]
    widen_to(magnitude);
  counts_[static_cast<std::size_t>(bin()) % bins] += count;
}

void FineHistogram::add(std::span<const double> values) noexcept {
  for (const double value : values) add(value, 1);
}

void FineHistogram::widen_to(double magnitude) noexcept {
  const auto bin = static_cast<std::int64_t>(magnitude * per_unit_);
  const std::int64_t first = std::min(first_, bin);
  const std::int64_t last = std::max(last_, bin);
  int shift = 0;
  while ((last >> shift) - (first >> shift) >= bins) ++shift;
  if (shift != 0) {
    std::array<std::uint64_t, bins> wider{};
    for (std::int64_t old = first_; old <= last_; ++old)
      wider[static_cast<std::size_t>(old >> shift) % bins] += counts_[static_cast<std::size_t>(old) % bins];
    std::ranges::copy(wider, counts_.begin());
    per_unit_ = std::ldexp(per_unit_, -shift);
  }
  first_ = first >> shift;
  last_ = last >> shift;
}

void FineHistogram::merge(const FineHistogram& other) noexcept {
  (sign_ != other.sign_ || other.low_ < high_ ? below_ : above_) += other.below_;
  (sign_ == other.sign_ && other.high_ > low_ ? above_ : below_) += other.above_;
  for (std::int64_t bin = other.first_; bin <= other.last_; ++bin)
    add(other.sign_ * other.middle_of(bin), other.counts_[static_cast<std::size_t>(bin) % bins]);
}

std::optional<double> FineHistogram::value_at(std::uint64_t rank) const noexcept {
  if (sign_ < 0) rank = std::reduce(counts_.begin(), counts_.end(), below_ + above_) + 1 - rank;
  std::uint64_t seen = below_;
  if (rank <= seen) return std::nullopt;
  for (std::int64_t bin = first_; bin <= last_; ++bin) {
    seen += counts_[static_cast<std::size_t>(bin) % bins];
    if (rank <= seen) return sign_ * middle_of(bin);
  }
  return std::nullopt;
}

}  // namespace ringtap::analysis
