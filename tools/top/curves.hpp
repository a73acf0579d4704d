// What `top` keeps of a run's samples: a coarse curve of each series, and each process's recent step times.
#pragma once

#include <array>
#include <deque>

#include <ringtap/sink.hpp>

namespace ringtap::top {

inline constexpr std::array part_names{"data", "forward", "backward", "optimizer", "gc", "other"};

// The lows and highs of equal stretches of steps, or else of time or of rows. All ranks share one.
class Curve {
 public:
  explicit Curve(SeriesInfo of) : series{std::move(of)} {}

  void add(const SeriesSample& sample);

  // At most `count` stretches, without those that have no finite sample.
  std::vector<Range> columns(std::size_t count) const;

  SeriesInfo series;
  double last = 0;

 private:
  enum class Axis : std::uint8_t { step, time, row };

  std::vector<std::optional<Range>> stretches_;
  std::optional<Axis> axis_;
  double origin_ = 0;
  double width_ = 1;
  double furthest_ = 0;
};

// Means that follow the last few dozen steps, in seconds.
struct StepTimes {
  std::array<double, part_names.size()> parts{};
  double whole = 0;
};

class Curves final : public Sink {
 public:
  Curves() : Sink{{.name = "top", .anomalies = {}, .samples_per_second = 1}} {}

  void open(const Properties& process) override;
  void on_sample(const SeriesSample& sample) override;

  const std::deque<Curve>& all() const noexcept { return curves_; }

  // Zeros for a process that has had no step.
  StepTimes times_of(const Properties& process) const;

 private:
  struct Target {
    Curve* curve = nullptr;
    double* mean = nullptr;
    bool is_known = false;
  };

  struct Process {
    StepTimes times;
    std::vector<Target> targets;  // by series
  };

  Target target_of(SeriesInfo series);

  std::deque<Curve> curves_;
  std::map<std::string, Process> processes_;
  Process* process_ = nullptr;
};

}  // namespace ringtap::top
