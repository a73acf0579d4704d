// Watching one series: its detector and the user's limits, across rollbacks, restarts and values that are
// not finite. Samples go in, and alarms that are worth telling come out.
#pragma once

#include "analysis/owned.hpp"
#include "analysis/weighing.hpp"

namespace ringtap::analysis {

// What a series' verdicts take from the rest of its run.
struct Surroundings {
  std::span<const std::uint64_t> epochs;  // the orders at which the step counter started again
  const Company& company;
  const LossTrace* training_loss;  // for a validation loss, if the run has one: up to the same order at least
};

struct Sighting {
  detect::Alarm alarm;
  Sample sample;
  std::uint64_t row;       // among all samples
  std::uint64_t position;  // among the finite ones
};

class Watcher {
 public:
  static constexpr std::size_t max_batch = 128;

  Watcher(Watch watch, std::size_t window, const simd::Kernels& kernels);

  // Appends to `seen`, in order. Copies the finite values to `finite`, and returns how many there are.
  std::size_t add(std::span<const Sample> samples, const Surroundings& around, double* finite,
                  std::vector<Sighting>& seen);

  // The next sample is long for a known reason, such as a checkpoint, and is not judged.
  void excuse_next() noexcept { is_excused_ = rows_ != excused_row_ + 1; }

  // A loss that may be continuing an earlier attempt: its first step, until it has been given the attempts.
  std::optional<std::int64_t> awaited_step() const noexcept;
  void compare_with(const EarlierAttempts& attempts, const core::SeriesKey& key, const Company& company,
                    std::vector<Sighting>& seen);

  bool is_past_a_limit(double value) const noexcept;
  bool is_too_short() const noexcept { return detector_ && finite_rows_ <= detector_->warm_up(); }
  const Watch& watch() const noexcept { return watch_; }
  const LossTrace* trace() const noexcept { return trace_.get(); }

 private:
  // A step back that may yet turn out to be no rollback, but a thread that was late with a shared counter.
  struct Setback {
    Owned<detect::Detector> detector;  // as it was before
    std::int64_t from;
    std::uint64_t steps;
    std::uint64_t row;
  };

  struct Pace {
    std::int64_t step;
    std::int64_t time;
  };

  // Where a finite sample stands in its series.
  struct Placed {
    Sample sample;
    std::uint64_t row;
    std::uint64_t position;
  };

  void set_cadence(std::span<const Sample> samples);
  void watch_run(std::span<const Sample> samples, const double* values, const Surroundings& around,
                 std::vector<Sighting>& seen);
  void remember(std::span<const Sample> samples);
  void weigh(detect::Alarm alarm, const Placed& at, const Surroundings& around,
             std::vector<Sighting>& seen) const;
  std::optional<double> period_at(const Placed& at) const noexcept;
  void check_resume(const Company& company, std::vector<Sighting>& seen);
  void step_back(std::int64_t to);
  void step_ahead_again();
  void add_nonfinite(const Sample& sample, std::vector<Sighting>& seen);

  Owned<detect::Detector> detector_;
  std::uint64_t rows_ = 0;
  std::uint64_t finite_rows_ = 0;
  std::int64_t last_step_ = unknown;
  std::uint64_t last_order_ = 0;
  std::uint64_t nonfinite_run_ = 0;
  std::size_t opening_left_;
  bool is_excused_ = false;
  std::vector<detect::LimitWatch> limits_;
  std::vector<detect::Alarm> alarms_;
  std::optional<Setback> setback_;

  std::int64_t first_step_ = unknown;
  Pace second_{};
  std::uint64_t excused_row_ = ~std::uint64_t{1};
  std::uint64_t first_row_for_rollback_ = 0;
  std::uint64_t first_row_for_nonfinite_ = 0;
  std::uint64_t late_steps_ = 0;  // a step back by no more than this is taken for such a thread

  // The first samples since the start or the last rollback, which can be judged only later.
  std::vector<Placed> opening_;
  std::optional<detect::Standing> resumed_from_;
  std::size_t compared_ = 0;  // of them, with that
  bool awaits_attempts_;

  std::vector<Pace> paces_;  // of a duration: circular, of every 64th sample
  Watch watch_;
  Owned<LossTrace> trace_;  // of a loss
};

}  // namespace ringtap::analysis
