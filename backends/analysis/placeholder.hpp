// A rank that has no loss, as all but the last stage of a pipeline, often logs 0 or -1 in its place.
#pragma once

namespace ringtap::analysis {

// A loss is a placeholder for as long as it has had only one of those values. Without ranks, 0 is a loss.
class PlaceholderFilter {
 public:
  PlaceholderFilter() = default;  // it takes nothing for one
  explicit PlaceholderFilter(bool is_of_rank) noexcept
      : candidates_{is_of_rank ? minus_one | zero : minus_one} {}

  bool is_placeholder(double loss) noexcept {
    if (candidates_ == 0) return false;
    candidates_ &= loss == -1 ? minus_one : loss == 0 ? zero : 0;
    return candidates_ != 0;
  }

  bool has_seen_a_loss() const noexcept { return candidates_ == 0; }

 private:
  static constexpr unsigned minus_one = 1;
  static constexpr unsigned zero = 2;

  unsigned candidates_ = 0;
};

}  // namespace ringtap::analysis
