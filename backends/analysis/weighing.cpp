#include "analysis/weighing.hpp"

#include "detect/presets.hpp"

namespace ringtap::analysis {
namespace {

using detect::Finding;
using detect::harm_of;

bool is_sure(const Watch& watch) noexcept { return watch.certainty <= Certainty::named; }

// The most harm that has this severity.
double top_of(Severity severity) noexcept { return 0.99 * detect::harm_per_severity * harm_of(severity); }

}  // namespace

void Company::add(const Watch& watch, std::uint64_t order) {
  if (is_sure(watch) && watch.has_role_detector()) since_.emplace(watch.role, order);
  if (watch.role == SeriesRole::duration && watch.is_whole_step && watch.has_role_detector() &&
      !whole_step_since_)
    whole_step_since_ = order;
}

bool Company::has(SeriesRole role, std::uint64_t order) const noexcept {
  const auto found = since_.find(role);
  return found != since_.end() && found->second <= order;
}

bool Company::has_whole_of(const Watch& watch, std::uint64_t order) const noexcept {
  return (watch.certainty != Certainty::declared || watch.is_step_part) && !watch.is_whole_step &&
         whole_step_since_ && whole_step_since_ <= order;
}

bool Company::makes_minor(const Watch& watch, std::uint64_t order) const noexcept {
  if (watch.certainty == Certainty::declared) return false;
  if (watch.certainty == Certainty::erratic) return true;
  const bool is_reinforced = has(SeriesRole::reward, order);
  if (watch.role == SeriesRole::loss && is_reinforced) return true;  // it is a policy's
  if (watch.certainty == Certainty::named) return false;
  if (watch.role != SeriesRole::gauge && watch.role != SeriesRole::error) return has(watch.role, order);
  return is_training(order);
}

bool Company::is_training(std::uint64_t order) const noexcept {
  return has(SeriesRole::reward, order) || has(SeriesRole::loss, order) ||
         has(SeriesRole::validation_loss, order) || has(SeriesRole::auxiliary_loss, order);
}

// Of a minor series only a gross spike is told: for a curve, one that an auxiliary loss would have.
bool weigh_role(detect::Alarm& alarm, const Watch& watch, bool is_minor) noexcept {
  const bool is_curve = detect::curve_kind_of(watch.role).has_value();
  if (is_minor) {
    const bool is_spike = alarm.finding == Finding::spike || alarm.finding == Finding::left_range ||
                          alarm.finding == Finding::resumed_elsewhere;
    alarm.harm /=
        is_curve ? detect::auxiliary::medium_rise / detect::loss::medium_rise : detect::weight::minor_gauge;
    if (!is_spike || alarm.harm < (is_curve ? 1 : 0.5)) return false;
  } else if (is_curve && !is_sure(watch)) {
    alarm.harm /= detect::harm_per_severity;
  }
  const bool may_rise_by_nature =
      watch.role == SeriesRole::auxiliary_loss && watch.certainty != Certainty::declared;
  if (is_minor || may_rise_by_nature || !is_sure(watch))
    alarm.harm = std::min(alarm.harm, top_of(is_minor || is_curve ? Severity::medium : Severity::high));
  return true;
}

// A detector takes a timing for the whole of the program's time. A scope may be a sliver of it.
bool weigh_time(detect::Alarm& alarm, const Watch& watch, std::optional<double> period,
                bool is_part) noexcept {
  if (watch.role != SeriesRole::duration || alarm.lost <= 0) return true;
  const bool has_share = period && watch.seconds_per_unit;
  if (is_part && !has_share)
    alarm.harm = std::min(alarm.harm, top_of(Severity::low));  // the whole says how much
  if (!watch.seconds_per_unit) return true;
  const double lost = alarm.lost * *watch.seconds_per_unit;
  if (!period) return lost >= detect::weight::least_seconds;
  // A slowdown has only just begun, so the period is mostly from before it. Stalls have been in all of it.
  const double rest = alarm.finding == Finding::slowed ? *period : std::max(*period - lost, detect::tiniest);
  alarm.harm = std::min(alarm.harm, lost / rest / detect::timing::medium_rise);
  if (alarm.finding == Finding::recurring_stall) return alarm.harm >= harm_of(Severity::medium);
  return lost >= detect::weight::least_time_share * *period || lost >= detect::weight::noticed_seconds;
}

void weigh_overfit(detect::Alarm& alarm, const LossTrace& validation, const LossTrace& training,
                   std::uint64_t order, std::uint64_t samples) noexcept {
  const auto* best =
      validation.at_samples(samples - std::min(samples, static_cast<std::uint64_t>(alarm.samples)));
  const auto* then = best != nullptr ? training.before_order(best->order) : nullptr;
  const auto* now = training.before_order(order);
  if (then == nullptr || now == nullptr) return;
  const Range fall{now->standing.level, then->standing.level};
  if (fall.low < 0 || fall.high - fall.low <= detect::overfit::least_fall * fall.high) return;
  alarm.finding = Finding::overfit;
  alarm.training = fall;
  if (fall.low < detect::overfit::collapse * alarm.before)
    alarm.harm = std::max(alarm.harm, harm_of(Severity::high));
}

}  // namespace ringtap::analysis
