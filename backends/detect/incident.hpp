// The one policy on what is told. Tests give evidence for as long as a fault lasts. The first opens an
// incident, and is told. More is told only if it is clearly worse. The incident closes once the series has
// been calm for long enough.
#pragma once

#include <algorithm>

#include "detect/alarm.hpp"
#include "detect/parameters.hpp"

namespace ringtap::detect {

// How many calm samples close an incident. A long series is a dense one, in which a fault takes more samples.
inline double calm_samples_at(double age) noexcept {
  return std::clamp(age / policy::age_per_calm, policy::calm_samples, policy::longest_calm);
}

class Incident {
 public:
  bool is_open() const noexcept { return told_ != 0; }

  // Returns whether evidence of this harm is news.
  bool add(double harm) noexcept {
    calm_ = 0;
    if (harm <= told_ * escalation_) return false;
    // No severity is above critical, and a loss on its way to infinity must not page at each power of ten.
    if (severity_of(harm) == Severity::critical)
      escalation_ = std::max(escalation_ * escalation_, policy::escalation_past_critical);
    told_ = harm;
    return true;
  }

  // Something is still amiss, though it would not open an incident.
  void disturb() noexcept { calm_ = 0; }

  // These samples had no evidence. It takes `needed` in a row.
  void add_calm(double samples, double needed) noexcept {
    if (is_open() && (calm_ += samples) >= needed) *this = {};
  }

 private:
  double told_ = 0;  // the harm
  double escalation_ = policy::escalation;
  double calm_ = 0;
};

}  // namespace ringtap::detect
