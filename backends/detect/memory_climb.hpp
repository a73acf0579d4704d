// The detector of memory in use. Allocations come in jumps, so only a steady climb or a gross jump is a
// fault.
#pragma once

#include <array>
#include <optional>

#include "detect/detector.hpp"
#include "detect/incident.hpp"
#include "detect/numbers.hpp"
#include "detect/trail.hpp"

namespace ringtap::detect {

class MemoryClimb {
 public:
  // `limit` is in the series' unit, or infinite. `threshold` multiplies the evidence that an alarm takes.
  MemoryClimb(double limit, double threshold) noexcept : limit_{limit}, threshold_{threshold} {}

  // As a Detector's.
  void scan(std::span<const double> values, std::vector<Alarm>& alarms);
  void set_cadence(const Cadence& cadence) noexcept {
    is_slow_ = cadence.steps_per_sample >= progress::steps / progress::samples;
  }
  static std::size_t warm_up() noexcept { return static_cast<std::size_t>(memory::samples); }

 private:
  std::optional<Alarm> judge_jump(double value) noexcept;
  std::optional<Alarm> judge(const Trail& trail) noexcept;

  double limit_;
  double threshold_;
  bool is_slow_ = false;
  double highest_ = 0;
  double began_at_ = 0;           // of the incident that is open
  double told_peak_ = -infinity;  // of all incidents
  Incident incident_;
  std::array<Trail, 3> trails_{Trail{4}, Trail{64}, Trail{2048}};  // for a leak of minutes, hours or days
};

}  // namespace ringtap::detect
