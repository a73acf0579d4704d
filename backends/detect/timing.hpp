// The detector of a duration, a latency or a throughput. One slow sample is no news, and lost time is.
//
//   baseline   test          finds
//   Level      two CUSUMs    a median that has risen; a fall only moves the level
//   Level      ShareTest     a longer tail
//   Level      StallTest     a stall that recurs, and takes much of the time
//   Level      its lowest    a level that has crept far up
//   none       a short run   a gross jump, from the third sample on
#pragma once

#include <optional>

#include "detect/detector.hpp"
#include "detect/incident.hpp"
#include "detect/level.hpp"
#include "detect/tail_tests.hpp"

namespace ringtap::detect {

enum class TimingKind : std::uint8_t {
  duration,    // one follows the other, so their sum is the program's time
  latency,     // they overlap
  throughput,  // the reciprocal of a duration
};

class Timing {
 public:
  // `threshold` multiplies the evidence that an alarm takes. A rise to less than double is told only once the
  // samples since have added up to `patience`.
  Timing(TimingKind kind, double threshold, double resolution, double patience = 0) noexcept
      : kind_{kind}, threshold_{threshold}, patience_{patience}, level_{resolution} {}

  // As a Detector's.
  void scan(std::span<const double> values, std::vector<Alarm>& alarms);
  void set_cadence(const Cadence& cadence) noexcept { stalls_.set_cadence(cadence.steps_per_sample); }
  static std::size_t warm_up() noexcept;

 private:
  struct Cusum {
    double sum = 0;
    std::uint64_t run = 0;  // samples since it was 0

    // With a mask for a branch, which noise would take either way at random.
    void add(double step, std::uint64_t samples) noexcept {
      sum = positive_part(sum + step);
      run = (run + samples) & -static_cast<std::uint64_t>(sum > 0);
    }
  };

  using Result = std::optional<Alarm>;
  std::size_t advance(std::span<const double> values) noexcept;
  void watch_start(double value) noexcept;
  void watch_far(double value, Result& alarm) noexcept;
  void rise(double samples, Result& alarm) noexcept;
  void tell_rise(double before, double samples, Result& alarm) noexcept;
  void move_level(double samples) noexcept;
  void end_block(Result& alarm) noexcept;
  void set_limits() noexcept;
  void tell(Incident& incident, Alarm found, Result& alarm) const noexcept;

  double usual() const noexcept { return level_.is_known() ? level_.value() : first_level_; }
  double size_of(double level) const noexcept { return std::abs(level) + level_.resolution(); }

  TimingKind kind_;
  double threshold_;
  double samples_ = 0;

  // Fixed for a block.
  double slack_ = 0;
  double limit_ = infinity;
  double far_ = infinity;
  double stall_excess_ = infinity;
  double caution_ = 1;

  Cusum up_;
  Cusum down_;
  double gross_run_ = 0;
  double gross_at_ = -infinity;
  double first_level_ = 0;
  double last_ = -infinity;
  bool has_only_risen_ = true;  // as a clock does

  double normal_ = 0;    // the level before the incident that is open
  double familiar_ = 0;  // the highest of the modest rises, which fades to the level
  double lowest_ = infinity;
  Incident sudden_;
  Incident creep_;

  struct Held {  // a rise that has not been told
    double before;
    double samples;
  };
  double patience_;
  std::optional<Held> held_;

  ShareTest tail_;
  StallTest stalls_;
  Level level_;
};

}  // namespace ringtap::detect
