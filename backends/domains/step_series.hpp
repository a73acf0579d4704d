// The series that one experiment's training events imply: the time of a step, its rate of tokens, and the
// figures of an optimiser's update.
#pragma once

#include <ringtap/events/training.hpp>

#include "domains/builtin.hpp"

namespace ringtap::domains {

// A step is timed from the first event of the step before to its own first event. The tokens of that stretch
// are those of the events in it, however many share a step.
class StepSeries {
 public:
  explicit StepSeries(const Context& context) noexcept : table_{context.table}, router_{context.router} {}

  // A derivation, for the series of training::Parts.
  static void watch_parts(const Schema& schema, std::vector<analysis::Feed>& feeds);

  // Whether so many steps since the last were leapt over, and not run. `stride` is the usual number.
  bool is_leap(double steps, std::uint64_t stride, Time time) const noexcept;

  // For each event of a step.
  void add(const training::Step& step) noexcept;

  // And then for the first of a step, which is `stride` steps after the last one.
  void begin_step(std::int64_t step, std::uint64_t stride, const Event& event);

  // How many more steps like this one, which has just begun, add_columns() can take.
  std::size_t room_for(const training::Step& step) const noexcept;

  // As the router's add() and the two above, for steps that are each `stride` after the last. With tokens,
  // their times must rise.
  void add_columns(std::span<const core::Record> steps, std::uint64_t stride) noexcept;

  // The next step does not follow from the last in time.
  void break_sequence() noexcept { began_.reset(); }

  // This stretch has a checkpoint or an evaluation in it.
  void note_pause() noexcept { has_paused_ = true; }

  void add(const training::Parts& parts, std::int64_t step, const Event& event);
  void add(const training::Update& update, const Event& event);

  // Fills in the rates.
  void summarise(TrainingSummary& summary) const;

 private:
  using Index = std::optional<analysis::SeriesIndex>;

  double count_time(Time time, std::uint64_t stride) noexcept;
  void add_step_time(double seconds, std::int64_t step, const Event& event);
  void add_update_figures(const Event& event);
  analysis::SeriesIndex make_series(const char* name, const analysis::Declared& declared, const Event& event);
  void append(analysis::SeriesIndex series, double value, std::int64_t step, const Event& event);

  analysis::SeriesTable& table_;
  analysis::Router& router_;

  std::optional<Time> began_;
  std::optional<double> tokens_since_;
  bool has_paused_ = false;
  bool has_parts_ = false;  // then those give the step's time
  std::uint64_t timed_steps_ = 0;
  double last_step_seconds_ = 0;
  double timed_seconds_ = 0;
  double timed_tokens_ = 0;
  Index step_time_;
  Index token_rate_;

  // An update's figures wait for the event of their step, which may have its own, and whose loss speaks
  // first.
  std::optional<training::Update> update_;
  Index grad_norm_;
  Index learning_rate_;
};

}  // namespace ringtap::domains
