#include "detect/gauge.hpp"

#include <utility>

namespace ringtap::detect {
namespace {

// Clearly beyond where it has been. That is how a series with light tails, or a cycle, shows a fault.
Range novel(const Envelope& envelope, double margin) noexcept {
  const Range recent = envelope.recent();
  const Range widest = envelope.widest();
  const Range usual = envelope.usual();
  const double room = margin * (std::max(recent.high, widest.high) - std::min(recent.low, widest.low));
  const double tail = envelope.block_length() / envelope::longest_block;  // a long run explores its tails
  return {std::min(recent.low, widest.low - tail * (usual.low - widest.low)) - room,
          std::max(recent.high, widest.high + tail * (widest.high - usual.high)) + room};
}

// From the centre to the usual extreme. Where that is nothing, as in a count that is mostly 0, rare ones
// count.
double reach_of(double centre, double usual, double widest) noexcept {
  const double reach = std::max(std::abs(usual - centre), gauge::rare_reach * std::abs(widest - centre));
  return reach > 0 ? reach : infinity;
}

}  // namespace

std::size_t Gauge::warm_up() noexcept { return static_cast<std::size_t>(gauge::youngest); }

// Most samples set off nothing, and for those scan() comes to this, with its state in registers. Returns how
// many it has taken.
std::size_t Gauge::coast(std::span<const double> values) noexcept {
  if (samples_ < gauge::mean_memory || !has_fallen_ || sudden_.is_open() || stuck_.run() != 1) return 0;
  // A value within these needs no cap, and is no half of a pair.
  const double low = capped(limits_.low);
  const double high = capped(std::min(limits_.high, pair_limit_));
  const double swing_limit = swing_limit_;
  Motion motion = motion_;
  std::size_t taken = 0;
  for (const std::size_t most = std::min<std::size_t>(values.size(), left_in_period_ - 1); taken != most;
       ++taken) {
    const double value = values[taken];
    const double swing = motion.swing_after(value);
    if (!(value > low && value < high && swing <= swing_limit && std::islessgreater(value, motion.last)))
      break;
    motion.add(value, swing);
  }
  if (taken == 0) return 0;
  motion_ = motion;
  stuck_.move_to(motion.last);
  samples_ += static_cast<double>(taken);
  left_in_period_ -= static_cast<std::uint32_t>(taken);
  return taken;
}

void Gauge::scan(std::span<const double> values, std::vector<Alarm>& alarms) {
  Result alarm;
  for (std::size_t i = 0; (i += coast(values.subspan(i))) != values.size(); ++i) {
    const double value = capped(values[i]);
    if (++samples_ <= gauge::mean_memory || !has_fallen_) watch_start(value, alarm);
    const double swing = motion_.swing_after(value);
    const bool is_within_limits = value <= limits_.high && value >= limits_.low &&
                                  std::min(value, motion_.last) <= pair_limit_ && swing <= swing_limit_;
    if (stuck_.add(value) || !is_within_limits || sudden_.is_open()) judge(value, swing, alarm);
    motion_.add(value, swing);
    if (RINGTAP_UNLIKELY(--left_in_period_ == 0)) end_period(alarm);
    if (RINGTAP_LIKELY(!alarm)) continue;
    alarms.emplace_back(*alarm).index = i;
    alarm.reset();
  }
}

Range Gauge::bad_side_of(Range range) const noexcept {
  return {bad_ == BadWay::up ? -infinity : range.low, bad_ == BadWay::down ? infinity : range.high};
}

Alarm Gauge::beyond(double value, Range limits) const noexcept {
  const double centre = std::clamp(values_.centre(), limits.low, limits.high);
  const double allowed = std::abs(std::clamp(value, limits.low, limits.high) - centre) + tiniest;
  const double evidence = std::abs(value - centre) / allowed;
  if (values_.widest().low == values_.widest().high) {  // with no noise to go by, its size is all there is
    const double change = centre != 0 ? std::abs(value / centre - 1) : 0;
    return {Finding::left_constant, std::max(harm_of(Severity::medium), change), {centre, centre}};
  }
  return {Finding::left_range, evidence / gauge::medium_distance, limits, confidence_of(evidence)};
}

// Before there are limits, a gross jump is to many times the largest value so far, or to a sliver of the
// least.
void Gauge::watch_start(double value, Result& alarm) noexcept {
  motion_.mean_gain = 1 / std::min(samples_, gauge::mean_memory);
  motion_.swing_gain = 1 / std::min(samples_, gauge::swing_memory);
  if (samples_ == 1) motion_.mean = motion_.last = value;
  has_fallen_ |= value < motion_.last;
  rises_ += value > motion_.last ? 1 : 0;
  if (samples_ > std::min(gauge::youngest, double{longest_hindsight})) return;

  const auto count = static_cast<std::size_t>(samples_) - 1;
  first_[count] = value;
  if (count < 2) return;
  const auto [low, high] = std::ranges::minmax(std::span{first_}.first(count));
  const double ratio = threshold_ * policy::gross_ratio;
  const bool is_steady = low < high && high < 1.5 * low;  // and so no small count, which is often 0
  const Range limits = bad_side_of({is_steady ? low / ratio : -infinity, high * ratio});
  if (low <= 0 || (value >= limits.low && value <= limits.high)) return;
  if (const double harm = harm_of(value > high ? Severity::critical : Severity::high); sudden_.add(harm))
    alarm = Alarm{Finding::left_range, harm, {low, high}};
}

void Gauge::judge(double value, double swing, Result& alarm) noexcept {
  Result found;
  if (value > limits_.high || value < limits_.low) {
    found = beyond(value, limits_);
  } else if (std::min(value, motion_.last) > pair_limit_) {
    found = beyond(value, {limits_.low, pair_limit_});
  } else if (stuck_.longest() != 0 && bad_ == BadWay::either &&
             stuck_.has_stuck(threshold_ * gauge::stuck_patience)) {
    found = Alarm{Finding::stuck, harm_of(Severity::medium), limits_, 0.75, 0, value, stuck_.run()};
  } else if (swing > swing_limit_) {
    found = Alarm{Finding::more_volatile, 1 / gauge::medium_distance, limits_, 0.5};
  }
  if (!found) return sudden_.add_calm(1, calm_samples_at(samples_));
  if (!is_slight(*found, value, swing) && sudden_.add(found->harm)) alarm = found;
}

// A counter only grows. And noise or a cycle is slightly novel now and then, the more so after an incident.
bool Gauge::is_slight(const Alarm& found, double value, double swing) const noexcept {
  if (!has_fallen_ && rises_ >= gauge::counter_rises && value < policy::gross_ratio * motion_.last)
    return true;
  if (found.finding == Finding::left_constant) return samples_ < gauge::constant_samples && found.harm <= 1;
  const bool is_in_a_tail =
      value < tails_.low || value > tails_.high || std::min(value, motion_.last) > pair_limit_;
  if (is_in_a_tail || severity_of(found.harm) != Severity::low || sudden_.is_open()) return false;
  const Range level = values_.level();
  const double change = std::max(std::abs(value - std::clamp(value, level.low, level.high)),
                                 found.finding == Finding::more_volatile ? 2 * swing : 0);
  return samples_ - told_at_ < gauge::novelty_gap ||
         change < gauge::least_novelty * std::abs(values_.centre());
}

// A program takes some samples to get going, so what comes before the first usual one is no fault.
void Gauge::judge_warm_up(Result& alarm) noexcept {
  const std::span first{first_.data(), std::min(static_cast<std::size_t>(samples_), longest_hindsight)};
  std::array scratch = first_;
  const double centre = median_of({scratch.data(), first.size()});
  for (std::size_t i = 1; i != first.size(); ++i) scratch[i - 1] = std::abs(first[i] - first[i - 1]);
  const double spread = median_of({scratch.data(), first.size() - 1});
  const double allowed =
      threshold_ * std::max(gauge::warm_up_steps * spread, gauge::least_creep * std::abs(centre));
  const Range limits = bad_side_of({centre - allowed, centre + allowed});
  const auto usual =
      std::ranges::find_if(first, [&](double value) { return std::abs(value - centre) <= spread; });
  const auto wild = std::find_if(usual, first.end(),
                                 [&](double value) { return value < limits.low || value > limits.high; });
  if (spread == 0 || wild == first.end() || !has_fallen_ || told_at_ != 0) return;
  Alarm found = beyond(*wild, limits);
  found.hindsight = static_cast<std::uint64_t>(first.end() - wild - 1);
  if (sudden_.add(found.harm)) alarm = found;
}

// Its home is where it was first steady, or has been since its last incident. A ramp has none.
void Gauge::watch_creep(Result& alarm) noexcept {
  const Stretch& last = values_.last();
  if (sudden_.is_open()) return home_.reset();
  if (!home_) {
    if (const Range former = values_.former(); last.sum >= former.low && last.sum <= former.high)
      home_ = former;
    return;
  }
  const double middle = (home_->low + home_->high) / 2;
  const double allowed = threshold_ * std::max(gauge::creep_ranges * (home_->high - home_->low),
                                               gauge::least_creep * std::abs(middle));
  const Range limits = bad_side_of({home_->low - allowed, home_->high + allowed});
  const double harm = harm_of(Severity::low);
  if ((last.low > limits.high || last.high < limits.low) && has_fallen_ && creep_.add(harm))
    alarm = Alarm{Finding::crept, harm, *home_, 0.5, middle, motion_.last};
}

void Gauge::end_period(Result& alarm) noexcept {
  values_.add(std::exchange(motion_.values, {}));
  swings_.add(std::exchange(motion_.swings, {}));
  left_in_period_ = values_.period();

  // Once a huge value has left the recent range, the two averages forget it too.
  const Range recent = values_.recent();
  const double width = recent.high - recent.low;
  if (motion_.mean > recent.high + width || motion_.mean < recent.low - width)
    motion_.mean = (recent.high + recent.low) / 2;
  if (motion_.swing > 2 * width) motion_.swing = width / 4;

  if (sudden_.is_open()) told_at_ = samples_;
  if (samples_ < gauge::youngest) return;
  const bool is_first = limits_.low == -infinity && limits_.high == infinity;
  set_limits();
  if (is_first) judge_warm_up(alarm);
  if (samples_ >= gauge::mean_memory) watch_creep(alarm);
}

void Gauge::set_limits() noexcept {
  const auto margin = [&](double youth) {
    return threshold_ * (gauge::margin + youth * youth / (samples_ * samples_));
  };
  Range limits = novel(values_, margin(gauge::youth));

  // Far out in the tail, even if an earlier incident went further.
  const double centre = values_.centre();
  const double doubt =
      threshold_ * (1 + gauge::doubt / samples_) * std::sqrt(std::max(1.0, samples_ / gauge::keen_samples));
  const double up = doubt * reach_of(centre, values_.usual().high, values_.widest().high);
  const double down = doubt * reach_of(centre, values_.usual().low, values_.widest().low);
  const Range level = values_.level();
  tails_ = {level.low - gauge::reaches * down, level.high + gauge::reaches * up};
  limits = {std::max(limits.low, tails_.low), std::min(limits.high, tails_.high)};

  const double least = threshold_ * gauge::least_change * std::abs(centre);
  limits_ = bad_side_of({std::min(limits.low, level.low - least), std::max(limits.high, level.high + least)});
  pair_limit_ = bad_side_of({0, level.high + std::max(least, gauge::pair_reaches * up)}).high;
  if (bad_ == BadWay::either) swing_limit_ = std::max(novel(swings_, margin(gauge::swing_youth)).high, least);
}

}  // namespace ringtap::detect
