#include "detect/tail_tests.hpp"

#include <numeric>
#include <utility>

#include "detect/numbers.hpp"
#include "detect/parameters.hpp"

namespace ringtap::detect {

// Some far values are assumed besides those seen, so that a short past proves little.
double ShareTest::usual_share() const noexcept {
  return std::clamp((known_count_ + tail::assumed_count) / (known_samples_ + 1), tail::least_share,
                    0.8 / tail::growth);
}

std::optional<Alarm> ShareTest::add(double at, double excess, double caution) noexcept {
  const double share = usual_share();
  const double cost = std::log((1 - share) / (1 - tail::growth * share));
  cusum_ = positive_part(cusum_ - cost * (at - std::exchange(last_at_, at) - 1));
  if (cusum_ == 0) {
    run_start_ = at - 1;
    run_count_ = run_excess_ = 0;
  }
  cusum_ += std::log(tail::growth);
  ++count_;
  ++run_count_;
  run_excess_ += excess;
  if (cusum_ <= caution * tail::cusum_limit) return std::nullopt;
  const double samples = at - run_start_;
  const double before = known_count_ / (known_samples_ + 1);
  known_count_ = known_samples_ * run_count_ / samples;  // the new normal
  cusum_ = 0;
  return Alarm{.finding = Finding::tail_grew,
               .harm = harm_of(Severity::medium),
               .expected = {},
               .confidence = 0.75,
               .before = before,
               .now = run_count_ / samples,
               .samples = samples,
               .lost = run_excess_ / samples};
}

void ShareTest::learn(double at) noexcept {
  const double samples = at - std::exchange(learned_at_, at);
  const double kept = positive_part(1 - samples / tail::memory);
  known_count_ = known_count_ * kept + std::exchange(count_, 0);
  known_samples_ = known_samples_ * kept + samples;
}

void StallTest::begin_round(double at) noexcept {
  round_start_ = at;
  count_ = excess_ = longest_ = 0;
  period_ = 0;
}

std::optional<Alarm> StallTest::add(double at, double excess, double level, double threshold) noexcept {
  const bool is_lesser = excess * stall::size_ratio < size_;
  if (is_lesser && ++lesser_ < stall::count) return std::nullopt;
  const bool is_first = is_lesser || excess > stall::size_ratio * size_;
  const double distance = at - std::exchange(last_at_, at);
  size_ = excess;
  lesser_ = 0;
  if (is_first) {
    begin_round(began_at_ = at);
    return std::nullopt;
  }
  ++count_;
  excess_ += excess;
  longest_ = std::max(longest_, distance);
  period_ = std::gcd(period_, static_cast<std::uint64_t>(distance));
  const double samples = at - round_start_;
  if (count_ < stall::count || samples < stall::samples) return std::nullopt;

  // Checkpoints and evaluations come every so many steps or minutes, from the start.
  const double every = samples / count_;
  const double period = longest_ <= 1.1 * every ? every : static_cast<double>(period_);
  const bool is_planned = period * steps_per_sample_ >= stall::planned_period && began_at_ <= 3 * every;
  // Where only every tenth step is logged, the other nine may have had no such pause.
  const double lost = excess_ / samples / (is_planned ? steps_per_sample_ : 1);
  const double size = excess_ / count_;
  begin_round(at);
  const double evidence =
      lost / (lost + level) / (threshold * (is_planned ? stall::planned_share : stall::share));
  const double harm = lost / level / timing::medium_rise;
  if (evidence < 0.5) incident_.add_calm(1, 1);
  if (evidence < 1 || !incident_.add(harm)) return std::nullopt;
  return Alarm{.finding = Finding::recurring_stall,
               .harm = harm,
               .expected = {},
               .before = level,
               .now = level + size,
               .samples = every,
               .lost = lost,
               .share = lost / (lost + level)};
}

}  // namespace ringtap::detect
