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

// The parts of one anomaly's sentence. Each function gives what follows the series' name.
class Sentence {
 public:
  Sentence(const Anomaly& anomaly, const Alarm& alarm, SeriesRole role, std::string_view unit)
      : anomaly_{anomaly}, alarm_{alarm}, role_{role}, unit_{unit} {}

  std::string predicate() const {
    switch (alarm_.finding) {
      case Finding::spike: return spike();
      case Finding::drift:
        return (is_score() ? " has fallen" : " has drifted up") + from_its_best() + ". " + curve_advice();
      case Finding::overfit:
        return " has drifted up" + from_its_best() + ", while the training loss fell from " +
               text(alarm_.training.high) + " to " + text(alarm_.training.low) +
               ". The model overfits: keep the best checkpoint, and look for too little data or leaked "
               "labels.";
      case Finding::no_progress:
        return " has made no progress in " + count(alarm_.samples) + " samples" + at() + ": it began at " +
               text(alarm_.before) + ", and is at " + text(alarm_.now) +
               ". Check that the optimiser steps, the learning rate, and that labels match their inputs.";
      case Finding::collapse:
        return " has collapsed to exactly 0" + at() + ", from about " + text(alarm_.before) +
               ". Look for labels that are all masked, an underflow, or NaN being replaced.";
      case Finding::stuck: return stuck();
      case Finding::resumed_elsewhere:
        return " resumed at " + text(alarm_.now) + at() + ", where it was about " + text(alarm_.before) +
               " before. Check that the right checkpoint was loaded, with its optimiser and its data.";
      case Finding::left_range:
        return moved() + ", outside its usual range (" + range() + "). Check what changed just before.";
      case Finding::left_constant:
        return moved() + " after staying at " + text(anomaly_.expected.low) +
               ". Check that the change was meant.";
      case Finding::more_volatile:
        return " has moved or is swinging more than before" + at() + " (now " + text(anomaly_.value) +
               "). Check for a change in load or input.";
      case Finding::crept:
        return (alarm_.now > alarm_.before ? " has crept up" : " has crept down") + at() + ": it is at " +
               text(alarm_.now) + ", from " + text(alarm_.before) +
               ". Check the load, and for anything that piles up.";
      case Finding::slowed:
        return " has slowed" + at() + ": its median is " + text(alarm_.now) + ", from " +
               text(alarm_.before) + ". Check the load, the size of the inputs, and what else is running.";
      case Finding::tail_grew: return tail();
      case Finding::recurring_stall:
        return " keeps stalling" + at() + ": about one sample in " + count(alarm_.samples) + " is " +
               text(alarm_.now) + " in place of " + text(alarm_.before) + ", which is " +
               core::format_percent(alarm_.share) +
               " of its time. Look for what runs that often: loading data, logging, or garbage collection.";
      case Finding::memory_climb: return memory();
      case Finding::outlier: return moved() + ", far from its recent mean (expected " + range() + ").";
      case Finding::past_limit: return limit();
      case Finding::nonfinite_run:
        return " has not been finite for " + count(alarm_.samples) + " steps in a row" + at() +
               ". Loss scaling is not catching up: look for an overflow in the model.";
      case Finding::nonfinite: break;
    }
    return " is " + text(anomaly_.value) + at() + ". Look for an overflow, a division by zero or bad input.";
  }

 private:
  bool is_score() const noexcept { return role_ == SeriesRole::accuracy || role_ == SeriesRole::reward; }
  std::string text(double number) const { return core::format_value(number, unit_); }
  static std::string count(double number) {
    return core::format_count(static_cast<std::uint64_t>(std::round(number)));
  }

  std::string at() const {
    return anomaly_.step ? " at step " + std::to_string(*anomaly_.step)
                         : " at row " + std::to_string(anomaly_.row);
  }

  std::string range() const {
    const auto [low, high] = anomaly_.expected;
    return std::isinf(low)    ? "up to " + text(high)
           : std::isinf(high) ? text(low) + " or more"
                              : text(low) + " to " + text(high);
  }

  std::string moved() const {
    return (anomaly_.value > anomaly_.expected.high ? " rose to " : " fell to ") + text(anomaly_.value) +
           at();
  }

  std::string from_its_best() const {
    return at() + ": it is running at " + text(alarm_.now) + ", from a best of " + text(alarm_.before);
  }

  const char* curve_advice() const noexcept {
    if (role_ == SeriesRole::reward)
      return "The policy may have collapsed: check its entropy, its KL and the learning rate.";
    if (role_ == SeriesRole::loss)
      return "Check for a learning rate that is too high, or a change in the data.";
    return "Check for overfitting, or a learning rate that is too high.";
  }

  std::string spike() const {
    const std::string from = text(anomaly_.value) + at() + ", from about " + text(alarm_.before) + ". ";
    if (is_score())
      return " dropped to " + from +
             (role_ == SeriesRole::reward
                  ? curve_advice()
                  : "Check the loss at that step, and the data that it is measured on.");
    if (role_ == SeriesRole::gradient_norm)
      return (anomaly_.severity == Severity::low ? " has grown to " : " spiked to ") + from +
             "Check that batch, the learning rate, and that gradients are clipped.";
    return " spiked to " + text(anomaly_.value) + at() + " (expected " + range() +
           "). Check the learning rate and the last batches; if it does not recover, roll back.";
  }

  std::string stuck() const {
    const std::string start =
        " is stuck at " + text(anomaly_.value) + at() + ", for " + count(alarm_.samples) + " samples";
    if (role_ >= SeriesRole::gauge) return start + ". Check that its source is still running.";
    return start + ", from about " + text(alarm_.before) +
           ". Check that the model's outputs still depend on its inputs, and that its weights change.";
  }

  std::string tail() const {
    const bool is_rate = role_ == SeriesRole::throughput;
    return (is_rate ? " dips more often" : " has a longer tail") + at() + ": " +
           core::format_percent(alarm_.now) +
           (is_rate ? " of samples are under " + text(anomaly_.expected.low)
                    : " of samples are over " + text(anomaly_.expected.high)) +
           ", from " + core::format_percent(alarm_.before) +
           ". Look for stalls: queueing, locks, I/O or retries.";
  }

  std::string memory() const {
    const std::string climb =
        " keeps climbing" + at() + ": it is at " + text(alarm_.now) + ", from " + text(alarm_.before);
    const std::string end = std::isfinite(anomaly_.expected.high)
                                ? ", and at this rate reaches " + text(anomaly_.expected.high) + " in " +
                                      count(alarm_.samples) + " more samples"
                                : "";
    return climb + end +
           ". Look for a leak, such as tensors kept with their graph, or a cache with no bound.";
  }

  std::string limit() const {
    const std::string limit = std::isfinite(anomaly_.expected.high)
                                  ? "over its limit of " + text(anomaly_.expected.high)
                                  : "under its limit of " + text(anomaly_.expected.low);
    if (alarm_.before == 0) return " is " + text(anomaly_.value) + at() + ", " + limit + '.';
    return " has a p" + core::format_number(100 * alarm_.before) + ' ' + limit + at() + ": " +
           core::format_percent(alarm_.now) + " of its recent samples are.";
  }

  const Anomaly& anomaly_;
  const Alarm& alarm_;
  SeriesRole role_;
  std::string_view unit_;
};

}  // namespace

AnomalyKind kind_of(Finding finding) noexcept {
  switch (finding) {
    case Finding::spike:
    case Finding::resumed_elsewhere:
    case Finding::left_range: return AnomalyKind::spike;
    case Finding::drift:
    case Finding::overfit:
    case Finding::no_progress:
    case Finding::crept:
    case Finding::memory_climb: return AnomalyKind::drift;
    case Finding::collapse:
    case Finding::left_constant:
    case Finding::stuck:
    case Finding::more_volatile:
    case Finding::slowed:
    case Finding::tail_grew:
    case Finding::recurring_stall: return AnomalyKind::shift;
    case Finding::outlier: return AnomalyKind::outlier;
    case Finding::past_limit: return AnomalyKind::limit;
    case Finding::nonfinite:
    case Finding::nonfinite_run: break;
  }
  return AnomalyKind::nonfinite;
}

std::string message_for(const Anomaly& anomaly, const Alarm& alarm, SeriesRole role, std::string_view unit) {
  return core::display_name(anomaly.series, anomaly.labels) +
         Sentence{anomaly, alarm, role, unit}.predicate();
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

std::string_view to_string(EvidenceKind kind) noexcept {
  return core::name_of(kind, {"reason", "tag", "series", "scope", "request", "rank", "layer", "stack"});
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

std::string_view to_string(SeriesRole role) noexcept {
  return core::name_of(role, {"automatic", "loss", "validation_loss", "auxiliary_loss", "error", "accuracy",
                              "reward", "gradient_norm", "duration", "latency", "throughput", "memory",
                              "gauge", "higher_is_worse", "lower_is_worse", "counter"});
}

}  // namespace ringtap::inline RINGTAP_ABI
