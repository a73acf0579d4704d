// The kind and the message of each finding.
#include "explain/explain.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/catalogue.hpp"
#include "core/format.hpp"
#include "core/text.hpp"

namespace ringtap::explain {

using detect::Alarm;
using detect::Finding;

namespace {

// What follows the series' name.
std::string predicate(const Anomaly& anomaly, const Alarm& alarm, std::string_view unit) {
  const auto text = [&](double number) { return core::format_value(number, unit); };
  const std::string value = text(anomaly.value);
  const std::string at =
      anomaly.step ? " at step " + std::to_string(*anomaly.step) : " at row " + std::to_string(anomaly.row);
  const std::string range = text(anomaly.expected.low) + " to " + text(anomaly.expected.high);
  const std::string moved = (anomaly.value > anomaly.expected.high ? " rose to " : " fell to ") + value + at;
  const std::string medians = at + ": its median is " + text(alarm.now) + ", from " + text(alarm.before);
  switch (alarm.finding) {
    case Finding::loss_spike:
      return " spiked to " + value + at + " (expected " + range +
             "). Check the learning rate and the last batches; if it does not recover, roll back.";
    case Finding::loss_drift:
      return " has drifted up" + at + ": it is running at " + text(alarm.now) + ", from a best of " +
             text(alarm.before) + ". Check for overfitting, or a learning rate that is too high.";
    case Finding::loss_collapse:
      return " has collapsed to exactly 0" + at + ", from about " + text(alarm.before) +
             ". Look for labels that are all masked, an underflow, or NaN being replaced.";
    case Finding::left_range:
      return moved + ", outside its usual range (" + range + "). Check what changed just before.";
    case Finding::left_constant:
      return moved + " after staying at " + text(anomaly.expected.low) + ". Check that the change was meant.";
    case Finding::stuck: return " is stuck at " + value + at + ". Check that its source is still running.";
    case Finding::more_volatile:
      return " has moved or is swinging more than before" + at + " (now " + value +
             "). Check for a change in load or input.";
    case Finding::less_volatile:
      return " has become steadier than before" + at + " (now " + value +
             "). Check that it is not stuck or saturated.";
    case Finding::median_rose:
      return " has slowed" + medians + ". Check the load, the size of the inputs, and what else is running.";
    case Finding::median_fell:
      return " has sped up" + medians + ". Check that no work is being skipped, or failing early.";
    case Finding::tail_grew:
      return " has a longer tail" + at + ": " + core::format_percent(alarm.now) + " of samples are over " +
             text(anomaly.expected.high) + ", from " + core::format_percent(alarm.before) +
             ". Look for stalls: queueing, locks, I/O or retries.";
    case Finding::norm_spike:
      return " spiked to " + value + at + ", from about " + text(alarm.before) +
             ". Check that batch, and that gradients are clipped.";
    case Finding::norm_rose:
      return " has grown" + medians + ". Check the learning rate: the loss may follow.";
    case Finding::outlier: return moved + ", far from its recent mean (expected " + range + ").";
    case Finding::past_limit: {
      const std::string limit = std::isfinite(anomaly.expected.high)
                                    ? "over its limit of " + text(anomaly.expected.high)
                                    : "under its limit of " + text(anomaly.expected.low);
      if (alarm.before == 0) return " is " + value + at + ", " + limit + '.';
      return " has a p" + core::format_number(100 * alarm.before) + ' ' + limit + at + ": " +
             core::format_percent(alarm.now) + " of its recent samples are.";
    }
    case Finding::nonfinite_run:
      return " has not been finite for " + core::format_number(alarm.now) + " steps in a row" + at +
             ". Loss scaling is not catching up: look for an overflow in the model.";
    case Finding::nonfinite: break;
  }
  return " is " + value + at + ". Look for an overflow, a division by zero or bad input.";
}

}  // namespace

AnomalyKind kind_of(Finding finding) noexcept {
  switch (finding) {
    case Finding::loss_spike:
    case Finding::norm_spike:
    case Finding::left_range: return AnomalyKind::spike;
    case Finding::loss_drift: return AnomalyKind::drift;
    case Finding::loss_collapse:
    case Finding::left_constant:
    case Finding::stuck:
    case Finding::more_volatile:
    case Finding::less_volatile:
    case Finding::median_rose:
    case Finding::median_fell:
    case Finding::tail_grew:
    case Finding::norm_rose: return AnomalyKind::shift;
    case Finding::outlier: return AnomalyKind::outlier;
    case Finding::past_limit: return AnomalyKind::limit;
    case Finding::nonfinite:
    case Finding::nonfinite_run: break;
  }
  return AnomalyKind::nonfinite;
}

std::string message_for(const Anomaly& anomaly, const Alarm& alarm, std::string_view unit) {
  return core::display_name(anomaly.series, anomaly.labels) + predicate(anomaly, alarm, unit);
}

std::vector<const Anomaly*> worst_first(const std::vector<Anomaly>& anomalies) {
  std::vector<const Anomaly*> worst;
  worst.reserve(anomalies.size());
  for (const Anomaly& anomaly : anomalies) worst.push_back(&anomaly);
  std::ranges::stable_sort(worst, std::greater{}, &Anomaly::severity);
  std::unordered_set<std::uint64_t> told;
  std::erase_if(
      worst, [&](const Anomaly* each) { return each->incident && !told.insert(each->incident->id).second; });
  return worst;
}

}  // namespace ringtap::explain

namespace ringtap::inline RINGTAP_ABI {

std::string_view to_string(AnomalyKind kind) noexcept {
  return core::name_of(kind, {"outlier", "spike", "shift", "drift", "nonfinite", "stall", "limit", "slow",
                              "straggler", "failure"});
}

std::string_view to_string(Severity severity) noexcept {
  return core::name_of(severity, {"low", "medium", "high", "critical"});
}

std::string_view to_string(PatternType type) noexcept {
  return core::name_of(type, {"trend", "periodic", "threshold", "correlation", "anomaly"});
}

std::string_view to_string(Direction direction) noexcept {
  return core::name_of(direction, {"stable", "increasing", "decreasing", "volatile"});
}

std::string_view to_string(Preset preset) noexcept {
  return core::name_of(preset, {"automatic", "none", "general", "loss", "zscore", "latency"});
}

}  // namespace ringtap::inline RINGTAP_ABI
