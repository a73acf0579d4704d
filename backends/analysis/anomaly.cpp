#include "analysis/anomaly.hpp"

#include <array>

#include "core/format.hpp"

namespace ringtap {
namespace analysis {
namespace {

AnomalyKind kind_of(Finding finding) noexcept {
  switch (finding) {
    case Finding::loss_spike:
    case Finding::left_range: return AnomalyKind::spike;
    case Finding::loss_drift: return AnomalyKind::drift;
    case Finding::left_constant:
    case Finding::more_volatile:
    case Finding::less_volatile: return AnomalyKind::shift;
    case Finding::outlier: return AnomalyKind::outlier;
    case Finding::nonfinite: break;
  }
  return AnomalyKind::nonfinite;
}

// What follows the series' name.
std::string predicate(const Anomaly& anomaly, Finding finding, std::string_view unit) {
  const auto text = [&](double number) { return core::format_value(number, unit); };
  const std::string value = text(anomaly.value);
  const std::string at =
      anomaly.step ? " at step " + std::to_string(*anomaly.step) : " at row " + std::to_string(anomaly.row);
  const std::string range = text(anomaly.expected.low) + " to " + text(anomaly.expected.high);
  const std::string moved = (anomaly.value > anomaly.expected.high ? " rose to " : " fell to ") + value + at;
  switch (finding) {
    case Finding::loss_spike:
      return " spiked to " + value + at + " (expected " + range +
             "). Check the learning rate and the last batches; if it does not recover, roll back.";
    case Finding::loss_drift:
      return " has drifted up" + at + ": its running mean is over " + text(anomaly.expected.high) +
             ", from a best of " + text(anomaly.expected.low) +
             ". Check for overfitting, or a learning rate that is too high.";
    case Finding::left_range:
      return moved + ", outside its usual range (" + range + "). Check what changed just before.";
    case Finding::left_constant:
      return moved + " after staying at " + text(anomaly.expected.low) + ". Check that the change was meant.";
    case Finding::more_volatile:
      return " has moved or is swinging more than before" + at + " (now " + value +
             "). Check for a change in load or input.";
    case Finding::less_volatile:
      return " has become steadier than before" + at + " (now " + value +
             "). Check that it is not stuck or saturated.";
    case Finding::outlier:
      return moved + ", more than 2 standard deviations from its recent mean (" + range + ").";
    case Finding::nonfinite: break;
  }
  return " is " + value + at + ". Look for an overflow, a division by zero or bad input.";
}

template <class Enum, std::size_t size>
std::string_view name_in(const std::array<std::string_view, size>& names, Enum value) noexcept {
  const auto index = static_cast<std::size_t>(value);
  return index < size ? names[index] : std::string_view{};
}

}  // namespace

Anomaly make_anomaly(const core::SeriesKey& series, std::string_view unit, const Alarm& alarm,
                     const Sample& sample, std::uint64_t row) {
  Anomaly anomaly;
  anomaly.series = series.name;
  anomaly.labels = series.labels;
  anomaly.kind = kind_of(alarm.finding);
  anomaly.severity = alarm.severity;
  anomaly.row = row;
  if (sample.step != unknown) anomaly.step = sample.step;
  if (sample.time != unknown) anomaly.time = Time{std::chrono::nanoseconds{sample.time}};
  anomaly.value = sample.value;
  anomaly.expected = alarm.expected;
  if (unit == "s" && anomaly.expected.low < 0) anomaly.expected.low = 0;  // no duration is negative
  anomaly.confidence = alarm.confidence;
  anomaly.message = core::display_name(series.name, series.labels) + predicate(anomaly, alarm.finding, unit);
  return anomaly;
}

}  // namespace analysis

inline namespace RINGTAP_ABI {

std::string_view to_string(AnomalyKind kind) noexcept {
  return analysis::name_in(
      std::to_array<std::string_view>({"outlier", "spike", "shift", "drift", "nonfinite"}), kind);
}

std::string_view to_string(Severity severity) noexcept {
  return analysis::name_in(std::to_array<std::string_view>({"low", "medium", "high", "critical"}), severity);
}

std::string_view to_string(PatternType type) noexcept {
  return analysis::name_in(std::to_array<std::string_view>({"trend"}), type);
}

std::string_view to_string(Direction direction) noexcept {
  return analysis::name_in(
      std::to_array<std::string_view>({"stable", "increasing", "decreasing", "volatile"}), direction);
}

std::string_view to_string(Preset preset) noexcept {
  return analysis::name_in(
      std::to_array<std::string_view>({"automatic", "none", "general", "loss", "zscore"}), preset);
}

}  // namespace RINGTAP_ABI
}  // namespace ringtap
