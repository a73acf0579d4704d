#include "detect/memory_climb.hpp"

#include <utility>

namespace ringtap::detect {

void MemoryClimb::scan(std::span<const double> values, std::vector<Alarm>& alarms) {
  for (std::size_t i = 0; i != values.size(); ++i) {
    if (RINGTAP_UNLIKELY(values[i] > highest_)) {
      if (const auto alarm = judge_jump(values[i])) alarms.emplace_back(*alarm).index = i;
    }
    for (Trail& trail : trails_) {
      if (RINGTAP_LIKELY(!trail.add(capped(values[i])))) continue;
      const std::optional<Alarm> alarm = judge(trail);
      if (alarm && !incident_.is_open()) began_at_ = alarm->before;
      if (alarm && incident_.add(alarm->harm)) alarms.emplace_back(*alarm).index = i;
      if (&trail != trails_.data() || !incident_.is_open()) continue;
      told_peak_ = std::max(told_peak_, trail.points().back());
      if (trail.points().back() < told_peak_) incident_.add_calm(trail.stride(), trail.samples() / 2);
    }
  }
}

// A share of a device leaps when a job starts on it, and so does any series in its first samples.
std::optional<Alarm> MemoryClimb::judge_jump(double value) noexcept {
  const double before = std::exchange(highest_, value);
  if (std::isfinite(limit_) || trails_.front().samples() < 3 || before == 0 ||
      value <= threshold_ * policy::gross_ratio * before)
    return std::nullopt;
  return Alarm{Finding::left_range, harm_of(Severity::medium), {0, before}};
}

// The last points are four stretches, each clearly above the one before.
std::optional<Alarm> MemoryClimb::judge(const Trail& trail) noexcept {
  const std::span points = trail.points();
  const std::size_t stretch = points.size() / 5;
  const double last = trails_.front().points().back();
  if (last > 2 * limit_) limit_ = infinity;  // its name has misled
  const bool is_urgent = limit_ - last < (1 - memory::least_use) / harm_per_severity * limit_;
  if (trail.samples() < (is_slow_ || is_urgent ? memory::samples / 2 : memory::samples)) return std::nullopt;
  const double first =
      std::min(points[points.size() - 4 * stretch], incident_.is_open() ? began_at_ : infinity);
  const bool has_limit = std::isfinite(limit_);
  if (last <= (has_limit ? memory::least_use * limit_ : first * (1 + threshold_ * memory::least_growth)))
    return std::nullopt;

  std::array<double, 4> levels{};
  for (std::size_t i = 0; i != levels.size(); ++i)
    levels[i] = trail.level(points.size() - (3 - i) * stretch, stretch);
  const double step = levels[3] - levels[2];
  const double first_step = levels[1] - levels[0];
  const double least = std::min({first_step, levels[2] - levels[1], step});
  const double error = 1.5 * trail.noise();  // two standard errors of a step
  // Memory that a collector frees again climbs to the same height each time.
  if (least <= error || (!incident_.is_open() && last < told_peak_ + step)) return std::nullopt;

  // A cache that fills slows down. If each step is this share of the one before, the climb ends at `top`.
  const double kept = std::sqrt((step - error) / (first_step + error));
  const double top = kept < 1 ? last + step * kept / (1 - kept) : infinity;
  const double samples = trail.stride() * static_cast<double>(stretch);
  if (!has_limit) {
    const double growth = (last - first) / (std::abs(first) + tiniest);
    if (top - last < 2 * (last - first)) return std::nullopt;
    return Alarm{Finding::memory_climb, std::min(growth, 2.0), {0, infinity}, 0.5, first, last, infinity};
  }
  const double left = positive_part(limit_ - last) / step * samples;
  if (top < limit_ || threshold_ * left > memory::horizon * 4 * samples) return std::nullopt;
  const double harm = (1 - memory::least_use) / std::max(1 - last / limit_, 0.01);
  return Alarm{Finding::memory_climb, harm, {0, limit_}, 0.75, first, last, left};
}

}  // namespace ringtap::detect
