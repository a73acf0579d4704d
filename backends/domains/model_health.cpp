#include "domains/model_health.hpp"

#include <cmath>

#include "core/format.hpp"
#include "core/text.hpp"
#include "explain/evidence.hpp"

namespace ringtap::domains {
namespace {

constexpr std::size_t most_notes = 64;

// No schedule moves this much from one step to the next, but for a warm-up's first few.
constexpr double least_rate_jump = 1.5;

// In steps. A new learning rate takes a while to do harm, and a loss scaler overflows for up to 24 steps
// before that is told. An explosion is told at once, or in the next step's loss.
constexpr double cause_steps = 32;
constexpr double explosion_steps = 3;

constexpr int still_checks = 2;  // the first may fall in a warm-up that begins at 0

bool is_loss_or_gradient(SeriesRole role) noexcept {
  return role == SeriesRole::loss || role == SeriesRole::gradient_norm;
}

// 0 if either is not known.
double steps_from(std::int64_t from, std::optional<std::int64_t> to) noexcept {
  return to && from != analysis::unknown ? static_cast<double>(*to) - static_cast<double>(from) : 0;
}

const char* why_still(const training::Update& update) noexcept {
  if (update.skipped.value()) return "The optimiser never steps: check that the loop calls optimizer.step().";
  if (update.learning_rate.value_or(1) == 0) return "The learning rate is 0: check its schedule.";
  if (update.grad_norm.value_or(1) == 0)
    return "No gradient reaches the optimiser: check where zero_grad() is called, and for a detach().";
  return "The optimiser steps: check that it was given this model's parameters, and that its updates are not "
         "lost in rounding.";
}

}  // namespace

void ModelHealth::keep(Note note) {
  notes_.set_capacity(most_notes);
  notes_.push_back(std::move(note));
}

void ModelHealth::add_learning_rate(double rate, Moment now) {
  const std::optional<double> before = std::exchange(learning_rate_, rate);
  if (!is_watched_ || !before || !(std::max(rate, *before) > least_rate_jump * std::min(rate, *before)))
    return;
  keep({About::learning_rate,
        now,
        {EvidenceKind::series,
         std::string{"the learning rate had just "} + (rate > *before ? "risen" : "fallen") + " to " +
             core::format_number(rate) + ", from " + core::format_number(*before),
         "training.step.learning_rate",
         {},
         {{"before", *before}, {"now", rate}}}});
}

void ModelHealth::add(const training::Layer& layer, Moment now) {
  const bool is_backward = layer.backward.value();
  Evidence evidence{
      EvidenceKind::layer, "", std::string{layer.layer.value()}, {}, {{"backward", is_backward}}};
  const std::string where = layer.layer.has_value() ? "the layer " + core::quote(evidence.name) : "the input";
  if (layer.growth.has_value()) {
    const double growth = evidence.figures["growth"] = explain::figure(layer.growth.value());
    evidence.text =
        is_backward ? "the gradient exploded first at " + where + ", to " + core::format_number(growth) +
                          " times its usual size"
                    : "values exploded first in " + where + ", by a factor of " + core::format_number(growth);
  } else {
    evidence.text = is_backward ? "the gradient was first not finite at " + where
                                : "values were first not finite in " + where;
  }
  keep({layer.growth.has_value() ? About::explosion : About::nonfinite, now, std::move(evidence)});
}

std::optional<std::string> ModelHealth::add(const training::Update& update, Moment now) {
  is_watched_ = true;
  if (!std::isfinite(update.grad_norm.value_or(0))) {
    nonfinite_ = {finite_at_, std::numeric_limits<std::uint64_t>::max()};
  } else if (update.grad_norm.has_value()) {
    nonfinite_.second = std::min(nonfinite_.second, finite_at_ = now.order);
  }
  ++still_updates_;
  if (!update.weights_changed.has_value()) return std::nullopt;
  // A loss scaler that skips every step is told by the gradient's own alarm.
  if (update.weights_changed.value() != 0 || !std::isfinite(update.grad_norm.value_or(0))) {
    still_checks_ = 0;
    still_updates_ = 0;
    still_since_.reset();
    return std::nullopt;
  }
  if (still_since_ || ++still_checks_ < still_checks) return std::nullopt;
  still_since_ = now.order;
  return " learns nothing: its weights have not changed in " +
         core::count_of(still_updates_, "step", "steps") + ". " + why_still(update);
}

// Whatever follows a NaN is NaN too. Otherwise the loss speaks for the gradient, but never the other way.
bool ModelHealth::is_echo(const Anomaly& anomaly, SeriesRole role, std::uint64_t order,
                          std::uint64_t stride) const {
  if (!told_ || told_->series == anomaly.series || told_->kind != anomaly.kind) return false;
  const double steps = steps_from(told_->step, anomaly.step);
  if (anomaly.kind == AnomalyKind::nonfinite)
    return (steps >= 0 && steps <= cause_steps + static_cast<double>(stride)) ||
           (told_->order >= nonfinite_.first && order < nonfinite_.second);
  return is_loss_or_gradient(role) && told_->role == SeriesRole::loss &&
         std::abs(steps) <= explosion_steps + static_cast<double>(stride) &&
         anomaly.severity <= std::max(told_->severity, Severity::high);
}

// A training loop's memory is flat, so a steady climb is worth a message long before it matters. The next is
// when the memory is nearly gone.
bool ModelHealth::review_leak(Anomaly& anomaly) {
  std::optional<Severity>& told = leaks_.at(anomaly.series.starts_with("training.memory.host") ? 0 : 1);
  anomaly.severity = std::max(anomaly.severity, Severity::medium);
  if (anomaly.severity <= told) return false;
  told = anomaly.severity;
  return true;
}

bool ModelHealth::review(Anomaly& anomaly, SeriesRole role, std::uint64_t order, std::uint64_t stride) {
  if (!is_watched_) return true;
  const bool is_nonfinite = anomaly.kind == AnomalyKind::nonfinite;
  const bool is_curve = role >= SeriesRole::loss && role <= SeriesRole::reward;
  const bool is_standstill = anomaly.kind == AnomalyKind::drift || anomaly.kind == AnomalyKind::shift;
  if (still_since_ && *still_since_ <= order && is_curve && is_standstill) return false;
  if (anomaly.series.starts_with("training.memory.") && anomaly.kind == AnomalyKind::drift)
    return review_leak(anomaly);
  if (is_echo(anomaly, role, order, stride)) return false;
  if (anomaly.kind == AnomalyKind::limit || (!is_loss_or_gradient(role) && !is_nonfinite)) return true;
  told_ = {anomaly.series, role, anomaly.kind, anomaly.severity, anomaly.step.value_or(analysis::unknown),
           order};

  const auto add_first = [&](About about, double most_steps) {
    const auto note = std::ranges::find_if(notes_, [&](const Note& each) {
      const double steps = steps_from(each.moment.step, anomaly.step);
      return each.about == about && each.moment.order <= order && steps >= 0 &&
             steps <= most_steps + static_cast<double>(stride);
    });
    if (note != notes_.end()) anomaly.evidence.push_back(note->evidence);
  };
  add_first(About::learning_rate, cause_steps);
  is_nonfinite ? add_first(About::nonfinite, cause_steps) : add_first(About::explosion, explosion_steps);
  return true;
}

}  // namespace ringtap::domains
