// The pipeline's way from a finding to its history, its taps and its handlers.
#include "pipeline/pipeline.hpp"

#include <algorithm>

#include <ringtap/events/self.hpp>

#include "core/encode.hpp"

namespace ringtap::pipeline {
namespace {

std::uint64_t stamp_of(std::optional<Time> time) noexcept {
  return time ? static_cast<std::uint64_t>(time->time_since_epoch().count()) : 0;
}

core::EncodedEvent event_of(const Anomaly& anomaly) {
  const std::string series = core::display_name(anomaly.series, anomaly.labels);
  const std::string_view kind = to_string(anomaly.kind);
  const std::string_view severity = to_string(anomaly.severity);
  if (anomaly.ended) {
    const Duration lasted{*anomaly.ended - anomaly.began.value_or(*anomaly.ended)};
    return core::EncodedEvent::of(core::recovery_event,
                                  self::Recovered{series, kind, severity, lasted, anomaly.message});
  }
  std::string evidence;
  for (const Evidence& each : anomaly.evidence)
    evidence.append(evidence.empty() ? "" : "; ").append(each.text);
  return core::EncodedEvent::of(
      core::anomaly_event,
      self::AnomalyRaised{series, kind, severity, anomaly.step ? Int{*anomaly.step} : Int{}, anomaly.value,
                          anomaly.message, evidence.empty() ? Text{} : Text{evidence}});
}

}  // namespace

// A series is analysed when its own column fills, so anomalies of different series are found out of order.
// Those of witnesses are put in order before they are explained, and the history puts back the rest. So the
// results are the same however the batches were cut.
void Pipeline::collect_anomalies() {
  if (!table_.has_anomalies()) return;
  table_.settle_witnesses();
  for (analysis::FoundAnomaly& found : table_.take_anomalies()) {
    if (found.origin) {
      tell(explain::Fault{std::move(found.anomaly)}, found.order, *found.origin);
    } else {
      tell(std::move(found.anomaly), found.order);
    }
  }
}

void Pipeline::tell(explain::Fault fault, std::uint64_t order, const analysis::Origin& origin) {
  const auto passes = [&](const Attachment& builtin) {
    return builtin.handler->review(fault, order, origin);
  };
  if (!std::ranges::all_of(builtins_, passes)) return;
  if (auto told = explainer_.add(std::move(fault), order, origin)) tell(std::move(*told), order);
}

void Pipeline::tell(explain::Fault fault, std::int64_t time) {
  if (!fault.is_over) {
    for (const Attachment& builtin : builtins_) {
      if (fault.anomaly.kind == AnomalyKind::limit) builtin.handler->explain_limit(fault);
    }
    const std::uint64_t order = table_.take_order();
    if (auto told = explainer_.add(std::move(fault), order)) tell(std::move(*told), order);
  } else if (auto ended = explainer_.remove(fault, time)) {
    for (const std::uint64_t order : ended->orders) anomalies_.set_ended(order, ended->anomaly.ended);
    if (recovery_tap_) recovery_tap_(ended->anomaly);
    undelivered_.push_back(std::move(ended->anomaly));
  }
}

void Pipeline::tell(Anomaly anomaly, std::uint64_t order) {
  undelivered_.push_back(anomaly);
  ++anomaly_counts_[static_cast<std::size_t>(anomaly.kind)][static_cast<std::size_t>(anomaly.severity)];
  if (anomaly_tap_) anomaly_tap_(anomaly);
  anomalies_.add(std::move(anomaly), order);
}

// Only between events, never from within the analysis: a callback may ask for a snapshot.
void Pipeline::deliver_anomalies() {
  while (!undelivered_.empty()) {
    const Anomaly anomaly = std::move(undelivered_.front());
    undelivered_.pop_front();
    core::EncodedEvent encoded = event_of(anomaly);
    encoded.front().time = stamp_of(anomaly.ended ? anomaly.ended : anomaly.time);
    dispatcher_.raise(encoded.front(), &anomaly);
  }
}

}  // namespace ringtap::pipeline
