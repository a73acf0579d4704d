// How much an alarm matters, given what a detector does not know: how sure its series' role is, what else
// the run has, and what share of the program's time a timing is.
#pragma once

#include <map>

#include "analysis/loss_trace.hpp"
#include "analysis/presets.hpp"

namespace ringtap::analysis {

// The roles that a run is sure to have, each with the order from which it has had it.
class Company {
 public:
  void add(const Watch& watch, std::uint64_t order);

  // Whether the series swings by nature, or is one part of something that is watched as a whole.
  bool makes_minor(const Watch& watch, std::uint64_t order) const noexcept;

  // Whether it is a part of a step, whose own duration is watched.
  bool has_whole_of(const Watch& watch, std::uint64_t order) const noexcept;

  // Whether the run has a loss or a reward.
  bool is_training(std::uint64_t order) const noexcept;

 private:
  bool has(SeriesRole role, std::uint64_t order) const noexcept;

  std::map<SeriesRole, std::uint64_t> since_;
  std::optional<std::uint64_t> whole_step_since_;
};

// Each of these changes the alarm's harm, and those that return false say that it is not worth telling.

bool weigh_role(detect::Alarm& alarm, const Watch& watch, bool is_minor) noexcept;

// `period` is the program's time for each sample, in seconds, where that is known.
bool weigh_time(detect::Alarm& alarm, const Watch& watch, std::optional<double> period,
                bool is_part) noexcept;

// A validation loss that has drifted up, at this order and count of samples, while the training loss fell.
void weigh_overfit(detect::Alarm& alarm, const LossTrace& validation, const LossTrace& training,
                   std::uint64_t order, std::uint64_t samples) noexcept;

}  // namespace ringtap::analysis
