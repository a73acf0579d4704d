#include <ringtap/loss_guard.hpp>

#include <cmath>
#include <new>

#include <ringtap/emit.hpp>

#include "analysis/rules.hpp"
#include "detect/presets.hpp"
#include "explain/explain.hpp"

namespace ringtap {
namespace {

using detect::Curve;

Curve& model_in(void* storage) noexcept { return *std::launder(static_cast<Curve*>(storage)); }

}  // namespace

LossGuard::LossGuard(double threshold) {
  static_assert(sizeof(Curve) <= sizeof storage_ && alignof(Curve) <= alignof(double) &&
                std::is_trivially_copyable_v<Curve>);
  analysis::check(SeriesRule{.series = "a LossGuard", .threshold = threshold});
  new (storage_) Curve{detect::loss_kind(), threshold};
}

Verdict LossGuard::judge(double loss) noexcept {
  Curve& model = model_in(storage_);
  Verdict verdict{.expected = model.expected()};
  if (!std::isfinite(loss)) {
    verdict.skip = true;
    verdict.kind = AnomalyKind::nonfinite;
    return verdict;
  }
  verdict.skip = model.is_wild(loss);
  if (const auto alarm = model.add(loss)) verdict.kind = explain::kind_of(alarm->finding);
  verdict.skip |= verdict.kind == AnomalyKind::spike;
  return verdict;
}

Verdict LossGuard::conclude(const Verdict& verdict, double loss) noexcept {
  skips_in_a_row_ = verdict.skip ? skips_in_a_row_ + 1 : 0;
  if (verdict.skip) RINGTAP_EMIT(training::Skip{loss, skips_in_a_row_});
  return verdict;
}

void LossGuard::restart() noexcept { model_in(storage_).restart(); }

}  // namespace ringtap
