#include "opmodel/slowness.hpp"

#include <algorithm>

namespace ringtap::opmodel {
namespace {

constexpr double least_delay = 5e-6;  // seconds: timers and launches vary by this much
constexpr int calls_that_begin = 5;
constexpr int calls_that_end = 100;
constexpr int calls_that_forget = 2000;  // of other shapes: the slow one may never come again
constexpr double high_ratio = 5;

// A single call is often slow by chance. It is reported only if it is far out, and its delay is twice the
// worst recent one, which decays by half in about 7,000 calls.
constexpr double single_ratio = 10;
constexpr double least_single_delay = 100e-6;
constexpr double delay_decay = 0.9999;

}  // namespace

void Streak::add(bool is_slow, double ratio) noexcept {
  least_ratio = slow == 0 ? ratio : std::min(least_ratio, ratio);
  slow = is_slow ? std::min(slow + 1, calls_that_begin) : 0;
  normal = is_slow ? 0 : std::min(normal + 1, calls_that_forget);
}

std::optional<Slowness> SlownessWatch::add(double seconds, double predicted, Streak& of_shape) noexcept {
  const double ratio = seconds / predicted;
  const double delay = seconds - predicted;
  const bool is_slow = ratio > slow_ratio && delay > least_delay;
  of_shape.add(is_slow, ratio);
  of_any_shape_.add(is_slow, ratio);
  const bool is_far_out = ratio >= single_ratio && delay > std::max(least_single_delay, 2 * worst_delay_);
  worst_delay_ = std::max(worst_delay_ * delay_decay, delay);

  if (incident_ != nullptr &&
      (incident_->normal >= calls_that_end || of_any_shape_.normal == calls_that_forget))
    incident_ = nullptr;
  for (const Streak* streak : {&of_shape, &of_any_shape_}) {
    if (streak->slow != calls_that_begin) continue;
    if (incident_ != nullptr && streak->least_ratio < slow_ratio * incident_ratio_) continue;
    incident_ = streak;
    incident_ratio_ = std::max(streak->least_ratio, ratio);
    return Slowness{streak->least_ratio >= high_ratio ? Severity::high : Severity::medium, streak->slow,
                    streak->least_ratio};
  }
  return is_far_out && incident_ == nullptr ? std::optional{Slowness{Severity::low, 1, ratio}} : std::nullopt;
}

}  // namespace ringtap::opmodel
