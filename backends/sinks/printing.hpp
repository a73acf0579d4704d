// Printing anomalies on standard error.
#pragma once

#include <map>
#include <string>

#include <ringtap/anomaly.hpp>

#include "core/diagnostics.hpp"

namespace ringtap::sinks {

// Evidence shares its anomaly's line, so that grep and log shippers keep the two together.
inline constexpr std::string_view evidence_heading = " Evidence: ";

// For one that nobody else will hear of: prints it if it is high or critical. It never waits.
inline void print_if_grave(const Anomaly& anomaly) {
  if (anomaly.severity < Severity::high) return;
  std::string line = std::string{to_string(anomaly.severity)}.append(" ").append(to_string(anomaly.kind));
  line.append(": ").append(anomaly.message);
  for (const Evidence& each : anomaly.evidence)
    line.append(&each == &anomaly.evidence.front() ? evidence_heading : "; ").append(each.text);
  core::warn(line, anomaly.severity == Severity::critical ? LogLevel::error : LogLevel::warning);
}

// `zscore` can raise thousands a second, which would hide everything else.
// Each severity of each kind has its own allowance, so no flood of one crowds out another.
class PrintLimit {
 public:
  static constexpr std::uint64_t per_second = 10;

  // Returns whether a new second has begun.
  bool advance(Time time) noexcept {
    if (time < second_ends_) return false;
    second_ends_ = time + std::chrono::seconds{1};
    printed_.clear();
    return true;
  }

  bool allows(std::string_view severity, std::string_view kind) {
    return ++printed_[std::string{severity}.append(kind)] <= per_second;
  }

  bool allows(const Anomaly& anomaly) {
    advance(anomaly.time.value_or(Time{}));
    return allows(to_string(anomaly.severity), to_string(anomaly.kind));
  }

 private:
  Time second_ends_;
  std::map<std::string, std::uint64_t> printed_;
};

}  // namespace ringtap::sinks
