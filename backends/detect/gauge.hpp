// The detector of a series about which nothing is known but, perhaps, which way is bad.
//
//   baseline                test                              finds
//   Envelope of values      one or two values past a limit    a spike, a dip or a shift
//   Envelope of swings      likewise                          a series that has become restless
//   Envelope of values      where it was steady               a level that has crept far away
//   none                    StuckTest                         a source that has died
//   none                    the first values                  a gross jump, from the third sample on
//
// Limits change only between periods of up to 64 samples.
#pragma once

#include <optional>

#include "detect/detector.hpp"
#include "detect/envelope.hpp"
#include "detect/incident.hpp"
#include "detect/stuck_test.hpp"

namespace ringtap::detect {

enum class BadWay : std::uint8_t { either, up, down };

class Gauge {
 public:
  // The most samples that an alarm can look back.
  static constexpr std::size_t longest_hindsight = 32;

  // `threshold` multiplies the evidence that an alarm takes.
  Gauge(BadWay bad, double threshold) noexcept : bad_{bad}, threshold_{threshold} {}

  // As a Detector's.
  void scan(std::span<const double> values, std::vector<Alarm>& alarms);
  void restart() noexcept { *this = Gauge{bad_, threshold_}; }
  static std::size_t warm_up() noexcept;

 private:
  // What each sample changes.
  struct Motion {
    double mean = 0;
    double swing = 0;  // the recent mean distance from that
    double mean_gain = 1;
    double swing_gain = 1;
    double last = 0;
    Stretch values;  // of this period
    Stretch swings;

    double swing_after(double value) const noexcept {
      return swing + (std::abs(value - mean) - swing) * swing_gain;
    }
    void add(double value, double new_swing) noexcept {
      mean += (value - mean) * mean_gain;
      values.add(last = value);
      swings.add(swing = new_swing);
    }
  };

  using Result = std::optional<Alarm>;
  std::size_t coast(std::span<const double> values) noexcept;
  void watch_start(double value, Result& alarm) noexcept;
  void judge(double value, double swing, Result& alarm) noexcept;
  void judge_warm_up(Result& alarm) noexcept;
  void watch_creep(Result& alarm) noexcept;
  void end_period(Result& alarm) noexcept;
  void set_limits() noexcept;
  bool is_slight(const Alarm& found, double value, double swing) const noexcept;
  Range bad_side_of(Range range) const noexcept;
  Alarm beyond(double value, Range limits) const noexcept;

  BadWay bad_;
  double threshold_;
  double samples_ = 0;
  Motion motion_;
  double rises_ = 0;  // while it has never fallen, as a counter does not
  bool has_fallen_ = false;
  double told_at_ = 0;  // samples, when something sudden was last going on

  // Fixed for a period.
  Range limits_{-infinity, infinity};
  Range tails_{-infinity, infinity};  // within them, a value past the limits is only novel
  double pair_limit_ = infinity;      // for two values in a row
  double swing_limit_ = infinity;
  std::uint32_t left_in_period_ = 2;

  StuckTest stuck_;
  Incident sudden_;
  Incident creep_;  // it never closes, or a cycle would be told each day
  std::optional<Range> home_;
  Envelope values_;
  Envelope swings_;
  std::array<double, longest_hindsight> first_{};
};

}  // namespace ringtap::detect
