#include "detect/timing.hpp"

#include <utility>

namespace ringtap::detect {
namespace {

// The smallest that adds to the CUSUM.
double least_rise() noexcept { return 2 * timing::slack * level::least_spread; }

// No work at all is the longest of durations.
double reciprocal(double rate) noexcept { return 1 / std::max(rate, 1e-300); }

}  // namespace

std::size_t Timing::warm_up() noexcept { return static_cast<std::size_t>(level::youngest); }

// Most samples set off nothing, so this loop keeps its state in registers. It stops after one that may, and
// returns how many it has taken.
std::size_t Timing::advance(std::span<const double> values) noexcept {
  if (has_only_risen_ || !level_.is_known()) values = values.first(1);
  Cusum up = up_;
  const auto go_on = [&up, slack = slack_, far = far_, limit = limit_](double value, double score) {
    up.add(score - slack, 1);
    return !(value > far || up.sum > limit);
  };
  const std::size_t taken = kind_ == TimingKind::throughput
                                ? level_.add(
                                      values, [](double rate) { return reciprocal(rate); }, go_on)
                                : level_.add(
                                      values, [](double time) { return capped(time); }, go_on);
  up_ = up;
  samples_ += static_cast<double>(taken);
  return taken;
}

void Timing::scan(std::span<const double> values, std::vector<Alarm>& alarms) {
  Result alarm;
  for (std::size_t i = 0; i != values.size(); ++i) {
    i += advance(values.subspan(i)) - 1;
    const double value = level_.last();
    if (RINGTAP_UNLIKELY(has_only_risen_ || !level_.is_known())) watch_start(value);
    if (RINGTAP_UNLIKELY(value > far_)) watch_far(value, alarm);
    if (RINGTAP_UNLIKELY(up_.sum > limit_)) rise(static_cast<double>(up_.run), alarm);

    if (RINGTAP_UNLIKELY(level_.is_block_full())) end_block(alarm);
    if (RINGTAP_LIKELY(!alarm)) continue;
    alarms.emplace_back(*alarm).index = i;
    alarm.reset();
  }
}

void Timing::tell(Incident& incident, Alarm found, Result& alarm) const noexcept {
  if (has_only_risen_ || !incident.add(found.harm)) return;
  if (kind_ == TimingKind::throughput) {
    found.expected = {reciprocal(found.expected.high), infinity};
    if (found.finding != Finding::tail_grew) {
      found.before = reciprocal(found.before);
      found.now = found.now < reciprocal(0) ? reciprocal(found.now) : 0;
    }
  }
  alarm = found;
}

// Until there is a level, a gross jump is from the higher of the first two values.
void Timing::watch_start(double value) noexcept {
  has_only_risen_ &=
      samples_ == 1 || (value > last_ && (samples_ == 2 || value < policy::gross_ratio * last_));
  last_ = value;
  if (level_.is_known() || samples_ > 2) return;
  first_level_ = std::max(first_level_, value);
  if (samples_ == 2 && first_level_ > 0) far_ = first_level_;
}

void Timing::watch_far(double value, Result& alarm) noexcept {
  const double level = usual();
  const double size = size_of(level);
  if (value - level > threshold_ * policy::gross_ratio * size) {
    // Where such values come singly now and then, a few in a row are chance.
    const double distance = samples_ - std::exchange(gross_at_, samples_);
    gross_run_ = distance == 1 ? gross_run_ + 1 : distance < tail::memory ? 1 - timing::gross_samples : 1;
    if (gross_run_ >= timing::gross_samples) return rise(std::exchange(gross_run_, 0), alarm);
  }
  if (!level_.is_known()) return;

  Result found = tail_.add(samples_, value - level, caution_);
  if (found && level_.median_of_last(level::youngest) > far_)
    return rise(found->samples, alarm);  // not the tail alone
  if (kind_ != TimingKind::latency && value < reciprocal(0) && value - level > stall_excess_ * size) {
    if (const Result stall = stalls_.add(samples_, value - level, size, threshold_)) found = stall;
  }
  if (!found) return;
  found->expected = {0, far_};
  if (!sudden_.is_open()) normal_ = level;
  tell(sudden_, *found, alarm);
}

void Timing::rise(double samples, Result& alarm) noexcept {
  const double last = usual();
  const double before = std::min({last, sudden_.is_open() ? normal_ : last, held_ ? held_->before : last});
  // The run may have begun by chance, well before a large rise.
  move_level(level_.median_of_last(level::youngest) > far_ ? std::min(samples, level::youngest) : samples);
  const double now = level_.value();
  const double size = size_of(before);
  if (now - last < least_rise() * size) return;  // on a few distinct values, the mean can move alone
  if (patience_ != 0 && now - before < size && !sudden_.is_open()) {
    if (!held_) held_ = {before, samples};
    return;
  }

  // A busy machine goes back and forth between a few speeds, and a modest rise to one of them is told once.
  const double harm = (now - before) / size / timing::medium_rise;
  if (severity_of(harm) < Severity::high) {
    const bool is_familiar =
        now < (1 + timing::medium_rise) * familiar_ && familiar_ - last > least_rise() * size;
    familiar_ = std::max(familiar_, now);
    if (is_familiar) return;
  }
  tell_rise(before, samples, alarm);
}

void Timing::tell_rise(double before, double samples, Result& alarm) noexcept {
  const double now = level_.value();
  const double size = size_of(before);
  const double harm = (now - before) / size / timing::medium_rise;
  held_.reset();
  normal_ = before;
  tell(sudden_,
       {Finding::slowed,
        harm,
        {0, before + least_rise() * size},
        confidence_of(harm),
        before,
        now,
        samples,
        now - before},
       alarm);
}

void Timing::move_level(double samples) noexcept {
  const double last = level_.value();
  level_.move(samples);
  if (last > 0 && level_.value() > last) lowest_ *= level_.value() / last;  // that was no creep
  up_ = down_ = {};
  tail_.end_run();
  set_limits();
}

void Timing::end_block(Result& alarm) noexcept {
  const double block = level_.samples_in_block();
  // A fall is no alarm, so once for each block is soon enough.
  down_.add(-level_.scores_in_block() - slack_ * block, static_cast<std::uint64_t>(block));
  if (down_.sum > limit_) return move_level(static_cast<double>(down_.run));
  const bool is_suspect = std::max(up_.sum, down_.sum) > timing::suspect_share * limit_;
  level_.end_block(is_suspect);
  tail_.learn(samples_);
  if (!is_suspect) set_limits();

  const double level = level_.value();
  familiar_ += (level - familiar_) * block / timing::familiar_memory;
  const bool has_recovered = level - normal_ < least_rise() * size_of(normal_);
  sudden_.add_calm(block / (has_recovered ? timing::recovered_samples : timing::calm_samples), 1);

  if (held_ && level - held_->before < least_rise() * size_of(held_->before)) held_.reset();
  if (held_ && (held_->samples += block) * level >= patience_)
    tell_rise(held_->before, held_->samples, alarm);

  if (!level_.is_settled()) return;
  lowest_ = std::min(lowest_, level);
  const double creep = (level - lowest_) / size_of(lowest_);
  if (creep <= threshold_ * timing::least_creep) return;
  tell(creep_,
       {Finding::crept,
        creep,
        {0, lowest_ * (1 + timing::least_creep)},
        0.5,
        lowest_,
        level,
        0,
        level - lowest_},
       alarm);
}

void Timing::set_limits() noexcept {
  slack_ = timing::slack + timing::slack_for_error * level_.error() +
           std::sqrt(positive_part(level_.wander() - timing::wander_by_chance) / Level::longest_block);
  caution_ = threshold_ * std::max(1.0, level_.wander() / timing::wander_by_chance);
  limit_ = caution_ * timing::cusum_limit;
  const double ratio = std::max(tail::least_ratio, level_.ratio_of(tail::spreads));
  stall_excess_ = ratio * ratio - 1;  // twice as far out
  far_ = level_.value() + std::abs(level_.value()) * (ratio - 1) + level_.resolution();
}

}  // namespace ringtap::detect
