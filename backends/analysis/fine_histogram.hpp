// Quantiles of a narrow series, such as 1000 ± 1, all of whose values share a bucket of the Sketch.
//
// It counts the values within 5% of a centre in bins of one width. That is a power of two, and doubles as the
// values spread, so an outlier beyond the band blurs nothing, and the result does not depend on their order.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ringtap::analysis {

class FineHistogram {
 public:
  // Of these finite values and those to come; nothing if they are spread widely enough for the Sketch.
  static std::optional<FineHistogram> of(const std::vector<double>& values);

  void add(std::span<const double> values) noexcept;

  // The other's values beyond its band are taken to be beyond this one's too, which is true if they are
  // alike.
  void merge(const FineHistogram& other) noexcept;

  // The middle of the bin of the rank-th smallest value, from 1, if that is within the band.
  std::optional<double> value_at(std::uint64_t rank) const noexcept;

 private:
  static constexpr std::int64_t bins = 256;

  explicit FineHistogram(double centre);

  void add(double value, std::uint64_t count) noexcept;
  void widen_to(double magnitude) noexcept;
  double middle_of(std::int64_t bin) const noexcept { return (static_cast<double>(bin) + 0.5) / per_unit_; }

  // All but `sign_` is of the values times that, which are positive within the band.
  double sign_;
  double low_;
  double high_;
  double per_unit_;     // 1 / the width
  std::int64_t first_;  // the bins in use, counted from 0 on the number line
  std::int64_t last_;
  std::uint64_t below_ = 0;
  std::uint64_t above_ = 0;
  std::vector<std::uint64_t> counts_;  // circular
};

}  // namespace ringtap::analysis
