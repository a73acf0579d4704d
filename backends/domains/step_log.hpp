// The steps and checkpoints of one experiment that still stand, in bounded memory.
//
// A rollback must undo totals such as the best loss. So each recent step carries the totals of the
// steps before it. For a rollback further than that there are milestones: the totals at each checkpoint
// and at regular intervals. Going back to a late checkpoint is exact; to any other old step, the count is
// interpolated (exact for evenly spaced steps), and a best loss since the last milestone can be missed.
#pragma once

#include <limits>
#include <vector>

#include <boost/circular_buffer.hpp>

#include <ringtap/events/training.hpp>
#include <ringtap/summaries.hpp>

namespace ringtap::domains {

class StepLog {
 public:
  enum class Move { same_step, forward, back };

  explicit StepLog(std::size_t history);

  // An event with no step counts as the next one. The first step is a move `back`: none precedes it.
  Move add(const training::Step& event);
  void add(const training::Checkpoint& event);

  // If the very next step goes back and names no epoch, its counter has started again.
  void begin_epoch() noexcept { epoch_begins_ = true; }

  // Requires a step to have been added.
  std::int64_t last_step() const noexcept { return recent_.back().position.step; }

  // Fills in the steps, the losses, the checkpoints and the highest epoch.
  void summarise(TrainingSummary& summary) const;

 private:
  static constexpr std::int64_t none = std::numeric_limits<std::int64_t>::min();

  // The epoch comes first, so a step counter that starts again in each epoch still moves forward.
  struct Position {
    std::int64_t epoch = none;
    std::int64_t step = none;

    auto operator<=>(const Position&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
  };

  struct Totals {
    Position last;
    std::uint64_t steps = 0;
    std::uint64_t checkpoints = 0;
    std::int64_t highest_epoch = none;
    double best_loss = std::numeric_limits<double>::infinity();
    Position best;
  };

  struct Entry {
    Position position;
    Totals before;
    training::Step merged;  // its loss is the sum
    int losses = 0;
    std::uint64_t checkpoints = 0;  // taken while this was the last step
  };

  Totals totals() const noexcept;
  Totals roll_back(Position target);
  void add_milestone(const Totals& totals);

  const std::size_t history_;
  boost::circular_buffer<Entry> recent_;  // grown by hand: the self-growing kind costs three times as much
  boost::circular_buffer_space_optimized<CheckpointSummary> checkpoints_;
  std::vector<Totals> milestones_;
  std::uint64_t milestone_interval_ = 256;  // steps: a power of two
  std::uint64_t checkpoints_before_steps_ = 0;
  std::uint64_t rollbacks_ = 0;
  bool epoch_begins_ = false;
};

}  // namespace ringtap::domains
