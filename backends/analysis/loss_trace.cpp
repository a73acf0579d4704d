#include "analysis/loss_trace.hpp"

#include <algorithm>

namespace ringtap::analysis {
namespace {

constexpr std::uint64_t marks_per_factor_e = 8;
constexpr std::uint64_t fewest_samples = LossTrace::earliest_step;

}  // namespace

void LossTrace::add(std::span<const Sample> samples) {
  while (!samples.empty()) {
    const std::size_t count = std::min<std::uint64_t>(samples.size(), next_mark_ - samples_);
    for (std::size_t i = count - std::min(count, recent_.size()); i != count; ++i)
      recent_[(samples_ + i) % recent_.size()] = samples[i].value;
    samples_ += count;
    last_ = samples[count - 1];
    samples = samples.subspan(count);
    if (samples_ != next_mark_) continue;
    next_mark_ += 1 + samples_ / marks_per_factor_e;
    marks_.push_back(mark_now());
  }
}

LossTrace::Mark LossTrace::mark_now() const {
  std::array ordered = recent_;
  std::rotate(ordered.begin(), ordered.begin() + samples_ % recent_.size(), ordered.end());
  const std::span known = std::span{ordered}.last(std::min<std::uint64_t>(samples_, ordered.size()));
  return {samples_, last_.order, last_.step, detect::standing_of(known)};
}

// The latest marks supersede those from before a rollback. Between two, the loss was at most the higher,
// and their gap counts as noise.
std::optional<detect::Standing> LossTrace::before_step(std::int64_t step) const {
  if (is_cyclic_ || step == unknown || samples_ < fewest_samples) return std::nullopt;
  Mark later = mark_now();
  if (later.step != unknown && later.step <= step) return later.standing;
  for (auto mark = marks_.rbegin(); mark != marks_.rend() && mark->samples >= fewest_samples;
       later = *mark++) {
    if (mark->step == unknown || mark->step > step) continue;
    const auto [low, high] = std::minmax(mark->standing.level, later.standing.level);
    return detect::Standing{high, std::max({mark->standing.sigma, later.standing.sigma, (high - low) / 4})};
  }
  return std::nullopt;
}

const LossTrace::Mark* LossTrace::at_samples(std::uint64_t samples) const noexcept {
  const auto after = std::ranges::upper_bound(marks_, samples, {}, &Mark::samples);
  return marks_.empty() ? nullptr : &*(after - (after != marks_.begin() ? 1 : 0));
}

const LossTrace::Mark* LossTrace::before_order(std::uint64_t order) const noexcept {
  const auto after = std::ranges::lower_bound(marks_, order, {}, &Mark::order);
  return after != marks_.begin() ? &*(after - 1) : nullptr;
}

}  // namespace ringtap::analysis
