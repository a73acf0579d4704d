// Tests of the values far above a timing's level. They hear only of those, so the others cost them nothing.
#pragma once

#include <cstdint>
#include <optional>

#include "detect/incident.hpp"

namespace ringtap::detect {

// A CUSUM of the log-likelihood that far values have become several times as common as they were.
class ShareTest {
 public:
  // Sample number `at` is far. `caution` multiplies the evidence that an alarm takes.
  std::optional<Alarm> add(double at, double excess, double caution) noexcept;

  // The far values since the last call were no change.
  void learn(double at) noexcept;

  void end_run() noexcept { cusum_ = 0; }

 private:
  double usual_share() const noexcept;

  double cusum_ = 0;
  double last_at_ = 0;
  double run_start_ = 0;
  double run_count_ = 0;
  double run_excess_ = 0;

  double count_ = 0;  // since learn()
  double learned_at_ = 0;
  double known_count_ = 0;  // fading sums, of far values and of all
  double known_samples_ = 0;
};

// Stalls of like size that keep coming, and the share of the time that they take.
class StallTest {
 public:
  void set_cadence(double steps_per_sample) noexcept { steps_per_sample_ = steps_per_sample; }

  // Sample number `at` took `excess` longer than `level`.
  std::optional<Alarm> add(double at, double excess, double level, double threshold) noexcept;

 private:
  void begin_round(double at) noexcept;

  double steps_per_sample_ = 1;
  double size_ = 0;      // of the latest stall that counted
  double began_at_ = 0;  // the first of that size
  double lesser_ = 0;    // much smaller ones, since that latest
  double last_at_ = 0;

  Incident incident_;  // its own, as they may be further apart than a timing stays calm for

  // A round is judged once it has enough stalls and samples.
  double round_start_ = 0;
  double count_ = 0;
  double excess_ = 0;
  double longest_ = 0;        // of their distances
  std::uint64_t period_ = 0;  // the greatest common divisor of their distances
};

}  // namespace ringtap::detect
