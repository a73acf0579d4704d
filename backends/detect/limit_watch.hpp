// One bound of a user's Limit, on one series.
//
// A window's quantile is past a bound exactly when enough of its samples are, so it only counts those.
#pragma once

#include <optional>

#include "detect/detector.hpp"

namespace ringtap::detect {

struct Bound {
  double value = 0;  // in the series' unit
  bool is_upper = true;
  std::optional<double> quantile{};
  Severity severity = Severity::high;

  bool is_past(double sample) const noexcept { return is_upper ? sample > value : sample < value; }
  Range allowed() const noexcept;

  // How many of `count` samples must be past it for their quantile to be.
  std::size_t needed_of(std::size_t count) const noexcept;
};

class LimitWatch {
 public:
  LimitWatch(const Bound& bound, std::size_t window) noexcept : bound_{bound}, window_{window} {}

  // As Detector::scan().
  void scan(std::span<const double> values, std::vector<Alarm>& alarms);

  bool is_past(double value) const noexcept { return bound_.is_past(value); }
  bool is_on_single_values() const noexcept { return !bound_.quantile; }

 private:
  bool add_value(bool is_past) noexcept;
  bool add_to_quantile(bool is_past);

  Bound bound_;
  std::size_t window_;
  std::vector<bool> is_past_;  // circular; it grows up to the window
  std::size_t next_ = 0;
  std::size_t past_ = 0;   // in the window
  std::size_t quiet_ = 0;  // samples within the bound that it takes to end the incident
};

}  // namespace ringtap::detect
