// The steps and checkpoints of one experiment that still stand, in bounded memory.
//
// A rollback must undo totals such as the best loss. So each recent step carries the totals of the
// steps before it. For a rollback further than that there are milestones: the totals at each checkpoint
// and at regular intervals. Going back to a late checkpoint is exact; to any other old step, the count is
// interpolated, and a best loss since the last milestone can be missed.
//
// Threads that share a step counter emit a little out of order. A step that goes back is such a late one, and
// no rollback, if it fills a gap in the numbers, or joins a step that has had fewer events than the one
// before.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include <boost/circular_buffer.hpp>

#include <ringtap/events/training.hpp>
#include <ringtap/summaries.hpp>

#include "core/catalogue.hpp"

namespace ringtap::domains {

class StepLog {
 public:
  enum class Move { same_step, forward, back, late };

  explicit StepLog(std::size_t history);

  // An event with no step counts as the next one. The first step is a move `back`: none precedes it.
  Move add(const training::Step& event);
  // The same, right after a move forward, for events that each have a step beyond the last.
  void add_forward(std::span<const core::Record> steps);
  void add(const training::Checkpoint& event);

  // If the very next step goes back and names no epoch, its counter has started again.
  void begin_epoch() noexcept { epoch_begins_ = true; }

  // The next step does not follow from the last, as after a checkpoint was loaded: the numbers between the
  // two are no steps, and a lower one is a rollback.
  void break_sequence() noexcept { is_broken_ = true; }

  // These require a step to have been added.
  std::int64_t last_step() const noexcept { return recent_.back().position.step; }
  std::uint64_t stride() const noexcept { return stride_; }  // the steps that the last move forward stood for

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
    std::uint64_t entries = 0;  // the steps that had an event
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
    int events = 0;
    std::uint64_t steps = 1;        // that it stands for: itself, and those since the entry before
    std::uint64_t checkpoints = 0;  // taken while this was the last step
  };

  struct Gap {  // the steps between these two have had no event
    std::int64_t after;
    std::int64_t before;
  };

  using Entries = boost::circular_buffer<Entry>;

  static void merge(const training::Step& event, Entry& entry) noexcept;
  static Totals totals_after(const Entry& entry) noexcept;
  Totals totals() const noexcept;
  void add_entry(Position position, const Totals& before);
  void make_room();
  void note_gap(std::int64_t after, std::int64_t before);
  std::uint64_t count_steps(const Totals& before, std::int64_t step);
  bool is_late(Position position);
  bool is_in_a_gap(std::int64_t step) const noexcept;
  void add_late(const training::Step& event, Position position);
  Totals roll_back(Position target);
  void add_milestone(const Totals& totals);

  const std::size_t history_;
  Entries recent_;  // grown by hand: the self-growing kind costs three times as much
  boost::circular_buffer_space_optimized<CheckpointSummary> checkpoints_;
  std::vector<Totals> milestones_;
  std::uint64_t milestone_interval_ = 256;  // steps: a power of two
  std::uint64_t checkpoints_before_steps_ = 0;
  std::uint64_t rollbacks_ = 0;
  std::uint64_t stride_ = 1;
  std::uint64_t least_stride_ = std::numeric_limits<std::uint64_t>::max();
  boost::circular_buffer_space_optimized<Gap> gaps_;  // the latest
  int late_in_a_row_ = 0;
  int repeats_in_a_row_ = 0;  // of those, for steps that have had an event
  bool has_threads_ = false;  // late steps have come, and the steps went on
  bool is_broken_ = false;
  bool epoch_begins_ = false;
};

}  // namespace ringtap::domains
