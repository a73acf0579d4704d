// What the analysis finds: anomalies, which are incidents, and patterns, which describe a window.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ringtap/event.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

enum class AnomalyKind : std::uint8_t {
  outlier,    ///< one value is far from the recent mean (the `zscore` preset)
  spike,      ///< the series left its expected range
  shift,      ///< its level, its spread or its tail changed
  drift,      ///< it has slowly got worse, or a loss has never got better
  nonfinite,  ///< NaN or infinity
  stall,      ///< steps that were coming steadily have stopped
  limit,      ///< one of Options::limits was passed
  slow,       ///< an operator takes much longer than Options::operator_table predicts
  straggler,  ///< a rank is slower than its peers; found in recordings, as no process knows the others
  failure,    ///< the run has failed or died, skips all its steps, or its weights do not change
};

/// In rising order, so severities compare.
enum class Severity : std::uint8_t { low, medium, high, critical };

struct Range {
  double low = 0;
  double high = 0;
};

/// One fault, which several ranks of a recording may have had at about the same step.
struct Incident {
  std::uint64_t id = 0;        ///< the same for all its anomalies
  std::uint64_t ranks = 0;     ///< that had it
  std::uint64_t of_ranks = 0;  ///< that have the series
};

enum class EvidenceKind : std::uint8_t {
  reason,   ///< why requests fail
  tag,      ///< one tenant, worker or route has the trouble, and the others do not
  series,   ///< another series moved at the same time
  scope,    ///< a scope took the time that was lost, or a thread was in it at a stall or a death
  request,  ///< one of the worst requests, to look up
  rank,     ///< where some ranks of a job were
  layer,    ///< of the model, in which a NaN or an explosion began
  stack,    ///< of Python, at a stall
};

/// Something that stood out when an anomaly was raised. It came with the anomaly, which is no proof of a
/// cause.
struct Evidence {
  EvidenceKind kind = EvidenceKind::series;
  std::string text{};  ///< safe to print
  std::string
      name{};       ///< the reason, the tag's key, the series' name or the request's id, as the user gave it
  Labels labels{};  ///< of the series; or the tag itself
  std::map<std::string, double> figures{};  ///< such as `before` and `now`; docs/serving.md lists them

  friend bool operator==(const Evidence& a, const Evidence& b) {
    return a.kind == b.kind && a.text == b.text && a.name == b.name && a.labels == b.labels &&
           a.figures == b.figures;
  }
  friend bool operator!=(const Evidence& a, const Evidence& b) { return !(a == b); }
};

struct Anomaly {
  std::string series;
  Labels labels;
  AnomalyKind kind = AnomalyKind::spike;
  Severity severity = Severity::low;
  std::uint64_t row = 0;  ///< which of the series' samples raised it: from 0, non-finite ones too
  std::optional<std::int64_t> step;
  std::optional<Time> time;
  double value = 0;
  Range expected;                      ///< NaN for `nonfinite`
  double confidence = 0;               ///< in [0, 1]
  std::string message;                 ///< what happened, and what to look at; safe to print
  std::optional<Incident> incident{};  ///< never set live, where a process knows only itself
  std::vector<Evidence> evidence{};    ///< at most five, the most telling first
  std::optional<Time> began{};         ///< of a fault that lasts: an estimate
  std::optional<Time> ended{};         ///< set once such a fault is over
};

enum class PatternType : std::uint8_t { trend, periodic, threshold, correlation, anomaly };

enum class Direction : std::uint8_t { stable, increasing, decreasing, volatile_ };

struct Pattern {
  std::string series;
  Labels labels;
  PatternType type = PatternType::trend;
  Direction direction = Direction::stable;
  double magnitude = 0;          ///< without a unit
  double confidence = 0;         ///< in [0, 1]
  std::optional<double> period;  ///< in samples, for `periodic`
  double score = 0;              ///< what patterns are ranked by
  std::string other;             ///< the second series of a `correlation`
  Labels other_labels;
  std::string hint;     ///< from a rule of thumb: "memory_layout" or "memory_access_pattern"
  std::string message;  ///< safe to print
};

/// The name of the enumerator, as in the JSON report. The text is static.
RINGTAP_API std::string_view to_string(AnomalyKind kind) noexcept;
RINGTAP_API std::string_view to_string(EvidenceKind kind) noexcept;
RINGTAP_API std::string_view to_string(Severity severity) noexcept;
RINGTAP_API std::string_view to_string(PatternType type) noexcept;
RINGTAP_API std::string_view to_string(Direction direction) noexcept;
RINGTAP_API std::string_view to_string(Preset preset) noexcept;
RINGTAP_API std::string_view to_string(SeriesRole role) noexcept;

}  // namespace RINGTAP_ABI
}  // namespace ringtap
