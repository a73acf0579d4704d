// The detector of a learning curve: a loss, an error, an accuracy, a reward or a gradient norm.
//
//   baseline   test           finds
//   Forecast   SpikeTest      a spike, or a jump that stays
//   Trail      start_test     a blow-up in the first samples
//   Trail      DriftTest      a lasting rise over the best so far
//   Trail      ProgressTest   a loss that has never fallen
//   none       StuckTest      one value for ever, or a collapse to exactly 0
//
// It is a plain value that never allocates, and a LossGuard holds one.
#pragma once

#include <optional>

#include "detect/detector.hpp"
#include "detect/forecast.hpp"
#include "detect/incident.hpp"
#include "detect/spike_test.hpp"
#include "detect/stuck_test.hpp"
#include "detect/trail_tests.hpp"

namespace ringtap::detect {

// What a healthy curve does.
enum class Course : std::uint8_t { must_fall, must_not_rise, may_rise, must_not_fall };

// Rises are shares of the level. For a curve that must not fall, read falls.
struct CurveKind {
  double least_area;   // of a spike: see SpikeTest::area()
  double least_rise;   // of a spike's values, and of a drift
  double medium_rise;  // the one whose harm is 1
  Course course;
  bool has_zero = true;  // that means something, so that ratios do
};

class Curve {
 public:
  // `threshold` multiplies the evidence that an alarm takes.
  Curve(const CurveKind& kind, double threshold) noexcept;

  // Of a finite value.
  std::optional<Alarm> add(double value) noexcept;

  // As a Detector's.
  void scan(std::span<const double> values, std::vector<Alarm>& alarms);
  void restart() noexcept;
  void set_cadence(const Cadence& cadence) noexcept;
  static std::size_t warm_up() noexcept;

  // Of the next value. Unbounded while there is no forecast.
  Range expected() const noexcept;

  // Whether the value, if it came next, would be a spike all by itself.
  bool is_wild(double value) const noexcept;

 private:
  // They set `alarm`, which starts empty: returning one would double the cost of a sample.
  using Result = std::optional<Alarm>;
  std::size_t coast(std::span<const double> values) noexcept;
  void update(double value, Result& alarm) noexcept;
  void watch_repeat(double value, Result& alarm) noexcept;
  void watch_zero(double value, Result& alarm) noexcept;
  void watch_start(double value, Result& alarm) noexcept;
  void watch_spike(double value, Result& alarm) noexcept;
  void watch_trail(Result& alarm) noexcept;
  void tell_spike(double value, double base, double scale, Range expected, double evidence,
                  Result& alarm) noexcept;
  void tell(Incident& incident, const Alarm& found, Result& alarm) noexcept;

  bool is_score() const noexcept { return kind_.course == Course::must_not_fall; }
  bool may_rise() const noexcept { return kind_.course == Course::may_rise; }
  bool must_fall() const noexcept { return kind_.course == Course::must_fall; }
  bool has_forecast() const noexcept;
  bool is_about_zero() const noexcept;
  double scale_at(double level) const noexcept;
  bool matters(double area, double rise, double scale) const noexcept;
  Range as_given(Range range) const noexcept;

  CurveKind kind_;
  double threshold_;
  double sign_;  // all below is of values times this, so that up is bad
  double steps_per_sample_ = 1;
  double samples_ = 0;
  double start_ = 0;  // the higher of its first two values

  // A loss that began at zero, or has lately been at it or across it, is no distance from a goal.
  bool began_at_zero_ = false;
  double zero_at_ = -infinity;  // samples

  double normal_ = 0;  // the level before the last fault
  double normal_scale_ = 1;
  std::uint64_t spike_count_ = 0;

  Forecast forecast_;
  SpikeTest spikes_;
  StuckTest stuck_;
  Incident sudden_;
  Incident lasting_;
  DriftTest drift_;
  ProgressTest progress_;
  Trail trail_{drift::longest_stride};
};

}  // namespace ringtap::detect
