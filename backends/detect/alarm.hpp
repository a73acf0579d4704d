// What a test finds, and how much it matters.
#pragma once

#include <cstdint>

#include <ringtap/anomaly.hpp>

namespace ringtap::detect {

// What was seen. This decides the anomaly's kind and its sentence.
enum class Finding : std::uint8_t {
  spike,
  drift,
  overfit,
  no_progress,
  collapse,
  stuck,
  resumed_elsewhere,
  left_range,
  left_constant,
  more_volatile,
  crept,
  slowed,
  tail_grew,
  recurring_stall,
  memory_climb,
  outlier,
  past_limit,
  nonfinite,
  nonfinite_run,
};

// Harm is the one scale of how much a fault matters. Each test says what is worth 1, which is `medium`, and
// each severity takes four times the harm of the one below.
inline constexpr double harm_per_severity = 4;

constexpr double harm_of(Severity severity) noexcept {
  return static_cast<double>(1U << (2 * static_cast<unsigned>(severity))) / harm_per_severity;
}

constexpr Severity severity_of(double harm) noexcept {
  return harm >= harm_of(Severity::critical) ? Severity::critical
         : harm >= harm_of(Severity::high)   ? Severity::high
         : harm >= harm_of(Severity::medium) ? Severity::medium
                                             : Severity::low;
}

// `evidence` is 1 for what only just passes its test.
constexpr double confidence_of(double evidence) noexcept { return evidence > 1 ? 1 - 0.5 / evidence : 0.5; }

struct Alarm {
  Finding finding;
  double harm;
  Range expected;
  double confidence = 1;
  // For the sentence, where the finding is not of one value: a level, or a share, before and now.
  double before = 0;
  double now = 0;
  double samples = 0;           // since `before`; between two stalls; or until memory runs out
  double lost = 0;              // of a timing: the time for each sample, in its unit
  double share = 0;             // of its time, that stalls take
  Range training{};             // of an overfit: the training loss now, and at the best
  std::uint64_t hindsight = 0;  // it is about the value this many samples ago, which only now can be judged
  std::size_t index = 0;        // in the values scanned
};

}  // namespace ringtap::detect
