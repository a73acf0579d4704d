// The `latency` preset: one slow request is no news, and a moved median or a grown tail is.
//
// Each value is measured against a robust level, by (x - level) / (|x| + |level|): half their log ratio
// when they are close, and never beyond 1. Two CUSUMs of that watch the median, and a third counts the
// values far above it. Real latencies wander, so the CUSUMs' limits grow with the wander that is usual in
// the series. All that is learned changes only between blocks. docs/detectors.md has the scores.
#pragma once

#include <array>
#include <optional>

#include "detect/detector.hpp"

namespace ringtap::detect {

struct LatencySettings {
  double threshold = 1;           // scales the evidence that an alarm takes
  double resolution = 0;          // differences well below this are noise
  bool is_gradient_norm = false;  // it follows a trend, may fall as it likes, and can explode in one step
};

class LatencyDetector final : public Detector {
 public:
  explicit LatencyDetector(const LatencySettings& settings) noexcept : settings_{settings} {}

  std::unique_ptr<Detector> clone() const override { return std::make_unique<LatencyDetector>(*this); }
  void scan(std::span<const double> values, std::vector<Alarm>& alarms) override;
  void restart() noexcept override;
  std::size_t warm_up() const noexcept override { return block; }

 private:
  static constexpr std::size_t block = 64;

  struct Cusum {
    double sum = 0;
    std::size_t run = 0;  // samples since it was 0

    void add(double step) noexcept;
  };

  // What a block adds up, to learn from at its end.
  struct Evidence {
    Cusum up;
    Cusum down;
    Cusum tail;
    double scores = 0;
    double distances = 0;
    double far_count = 0;
  };

  double distance_of(double value) const noexcept;
  bool is_past_a_limit(const Evidence& evidence, double value) const noexcept;
  std::size_t watch(std::span<const double> values) noexcept;
  std::optional<Alarm> judge(double value) noexcept;
  std::optional<Alarm> judge_rise() noexcept;
  std::optional<Alarm> judge_fall() noexcept;
  std::optional<Alarm> judge_tail() noexcept;
  double recent_median(std::size_t count) const noexcept;
  Alarm rise_to(double now) const noexcept;
  Range expected() const noexcept;
  std::optional<Alarm> begin_level() noexcept;
  void learn_from_block() noexcept;
  void set_limits() noexcept;
  void start_over() noexcept;

  LatencySettings settings_;
  std::array<double, block> recent_{};  // circular; the latest is before `fill_`
  std::size_t fill_ = 0;
  Evidence evidence_;

  // Learned.
  std::uint64_t blocks_ = 0;        // in all
  std::uint64_t level_blocks_ = 0;  // that the level rests on; 0 while the first is gathered
  double level_ = 0;
  double spread_ = 0;      // of distance_of(), as a standard deviation
  double far_share_ = 0;   // of the values beyond `far_`
  double wander_ = 1;      // how many samples are worth one independent one
  double habit_ = 1;       // grows with each alarm whose cause went away by itself
  double known_high_ = 0;  // the highest of the modest rises, which fades to the level
  double last_scores_ = 0;
  bool is_constant_ = false;  // ever since the start

  // Fixed for a block.
  double scale_ = 0;  // the spread, or its floor
  double slack_ = 0;
  double limit_ = 0;
  double far_ = 0;
  double far_cost_ = 0;
  double tail_limit_ = 0;
  double spike_ = 0;

  // The last rise.
  std::uint64_t quiet_until_ = 0;  // a count of blocks
  double told_level_ = 0;
  double last_known_ = 0;               // to the user, when the level was last given up
  std::optional<double> level_before_;  // until the series has come back to it
};

}  // namespace ringtap::detect
