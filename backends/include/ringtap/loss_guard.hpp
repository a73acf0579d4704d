// The `loss` detector as an object that a loop calls itself, to skip the step that it is about to take.
#pragma once

#include <ringtap/anomaly.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

struct Verdict {
  /// Set if the loss is not finite, begins a spike, or is far out during one. A loss that stays high is
  /// the new normal after 12 steps, so only NaN and infinity can make a loop skip for ever.
  bool skip = false;
  /// Set where a series with the role `loss` would raise an anomaly, and for each loss that is not finite.
  std::optional<AnomalyKind> kind{};
  /// Where the loss was expected. Unbounded for the first 8 steps.
  Range expected{};
};

/// It needs no Monitor, and works under RINGTAP_DISABLE too. It is for one thread, and can be copied.
class RINGTAP_API LossGuard {
 public:
  /// As SeriesRule::threshold. Throws std::invalid_argument if it is out of range.
  explicit LossGuard(double threshold = 1);

  /// Judges one step's loss, and learns from it: call it once a step. If the verdict is to skip, it emits
  /// `training.skip`, so that a Monitor hears of a loop that skips for ever. It costs no more than that emit.
  Verdict check(double loss) noexcept { return conclude(judge(loss), loss); }

  /// The same for one rank of several, so that all skip a step or none does. `any_rank(skip)` returns whether
  /// any rank's `skip` is true, as an all-reduce does. It is called once, and what it throws passes on.
  template <class AnyRank>
  Verdict check(double loss, AnyRank&& any_rank) {
    Verdict verdict = judge(loss);
    verdict.skip = any_rank(verdict.skip);
    return conclude(verdict, loss);
  }

  /// Call it after a rollback, so that the return to an earlier loss is no spike.
  void restart() noexcept;

 private:
  Verdict judge(double loss) noexcept;
  Verdict conclude(const Verdict& verdict, double loss) noexcept;

  double storage_[128];
  std::int64_t skips_in_a_row_ = 0;
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
