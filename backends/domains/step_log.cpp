#include "domains/step_log.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ringtap::domains {
namespace {

constexpr std::size_t max_milestones = 256;
constexpr std::uint64_t exact_checkpoints = 32;  // the latest, whose milestones are never thinned

// Each thread that shares a counter is late with one step at a time. More in a row are a rollback after all.
constexpr std::size_t most_threads_late = 64;
constexpr int most_repeats_late = 16;

template <class Field>
auto optional_of(const Field& field) {
  return field.has_value() ? std::optional{field.value()} : std::nullopt;
}

template <class Field>
void keep_last(Field& kept, const Field& field) {
  if (field.has_value()) kept = field.value();  // to copy its flag too would stall on the stores to both
}

// Wraps, where a signed sum would be undefined.
std::int64_t plus(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

std::uint64_t steps_between(std::int64_t earlier, std::int64_t later) {
  return static_cast<std::uint64_t>(later) - static_cast<std::uint64_t>(earlier);
}

}  // namespace

StepLog::StepLog(std::size_t history) : history_{history}, checkpoints_{history}, gaps_{most_threads_late} {}

StepLog::Move StepLog::add(const training::Step& event) {
  const Position last = recent_.empty() ? Position{} : recent_.back().position;
  Position position{event.epoch.value_or(last.epoch),
                    event.step.value_or(recent_.empty() ? 0 : plus(last.step, 1))};
  if (std::exchange(epoch_begins_, false) && !event.epoch.has_value() && position < last)
    position.epoch = plus(last.epoch, 1);
  // An epoch that goes back while the step goes on is a new phase, and no rollback.
  if (position.step > last.step) position.epoch = std::max(position.epoch, last.epoch);

  const Move move = recent_.empty() || position < last ? Move::back
                    : position == last                 ? Move::same_step
                                                       : Move::forward;
  if (move == Move::back && !recent_.empty() && is_late(position)) {
    add_late(event, position);
    return Move::late;
  }
  has_threads_ = has_threads_ || (late_in_a_row_ != 0 && move != Move::back);
  late_in_a_row_ = repeats_in_a_row_ = 0;
  if (move == Move::forward) {
    add_entry(position, totals_after(recent_.back()));
  } else if (move == Move::back) {
    add_entry(position, recent_.empty() ? totals() : roll_back(position));
  }
  is_broken_ = false;
  merge(event, recent_.back());
  return move;
}

void StepLog::add_forward(std::span<const core::Record> steps) {
  training::Step event;
  for (const core::Record& record : steps) {
    detail::unpack(record, event);
    const Entry& last = recent_.back();
    add_entry({std::max(event.epoch.value_or(none), last.position.epoch), event.step.value()},
              totals_after(last));
    merge(event, recent_.back());
  }
}

// The totals go from registers into the entry. A copy of a struct that has just been filled stalls.
RINGTAP_INLINE void StepLog::add_entry(Position position, const Totals& before) {
  static constexpr Entry blank{};
  make_room();
  recent_.push_back(blank);
  Entry& entry = recent_.back();
  entry.position = position;
  entry.before = before;
  entry.steps = count_steps(before, position.step);
  if ((before.entries & (milestone_interval_ - 1)) == 0 || before.entries == 1) add_milestone(entry.before);
}

RINGTAP_INLINE void StepLog::make_room() {
  if (recent_.full() && recent_.size() < history_)
    recent_.set_capacity(std::min(2 * recent_.size() + 1, history_));
}

RINGTAP_INLINE void StepLog::merge(const training::Step& event, Entry& entry) noexcept {
  ++entry.events;
  if (event.loss.has_value()) {
    entry.merged.loss = entry.merged.loss.value() + event.loss.value();
    ++entry.losses;
  }
  if (event.tokens.has_value()) entry.merged.tokens = plus(entry.merged.tokens.value(), event.tokens.value());
  keep_last(entry.merged.epoch, event.epoch);
  keep_last(entry.merged.grad_norm, event.grad_norm);
  keep_last(entry.merged.learning_rate, event.learning_rate);
}

RINGTAP_INLINE void StepLog::note_gap(std::int64_t after, std::int64_t before) {
  least_stride_ = std::min(least_stride_, steps_between(after, before));
  if (steps_between(after, before) != 1) gaps_.push_back({after, before});
}

// The first event stands for as many steps as the second, or as a count from 0 or 1 has room for. That is
// known only with the second, which so carries them.
RINGTAP_INLINE std::uint64_t StepLog::count_steps(const Totals& before, std::int64_t step) {
  if (before.entries == 0) return 1;
  const auto from_start = [](std::int64_t number) {
    return number > 1 ? static_cast<std::uint64_t>(number) + 1 : 1;
  };
  if (step <= before.last.step) return std::min(stride_, from_start(step));  // a new epoch's count
  const std::uint64_t distance = steps_between(before.last.step, step);
  if (is_broken_) return std::min(distance, stride_);
  stride_ = distance;
  note_gap(before.last.step, step);
  return before.entries == 1 ? distance + std::min(distance, from_start(before.last.step)) - 1 : distance;
}

bool StepLog::is_late(Position position) {
  if (is_broken_ || ++late_in_a_row_ > static_cast<int>(most_threads_late)) return false;
  const auto entry = std::ranges::lower_bound(recent_, position, {}, &Entry::position);
  if (entry->position != position) {
    if (position.step >= entry->position.step) return false;  // another epoch's
    if (entry != recent_.begin() && position.step <= std::prev(entry)->position.step) return false;
    return is_in_a_gap(position.step) || (has_threads_ && ++repeats_in_a_row_ <= most_repeats_late);
  }
  const bool lacks_events = entry != recent_.begin() ? entry->events != std::prev(entry)->events
                                                     : entry->before.entries == 0 && recent_.size() == 2;
  return (has_threads_ || lacks_events) && ++repeats_in_a_row_ <= most_repeats_late;
}

// Where only every Nth step has an event, the others are in no gap. The thread with step 0 may be late too.
bool StepLog::is_in_a_gap(std::int64_t step) const noexcept {
  const Entry& oldest = recent_.front();
  const bool is_early = recent_.back().before.entries < most_threads_late;
  if (oldest.before.entries == 0 && step < oldest.position.step)
    return steps_between(step, oldest.position.step) <= most_threads_late;
  return std::ranges::any_of(gaps_, [&](const Gap& gap) {
    return gap.after < step && step < gap.before &&
           (steps_between(step, gap.before) % least_stride_ == 0 ||
            (is_early && least_stride_ < most_repeats_late / 2));
  });
}

void StepLog::add_late(const training::Step& event, Position position) {
  make_room();
  auto entry = std::ranges::lower_bound(recent_, position, {}, &Entry::position);
  const bool is_forgotten = entry == recent_.begin() && (entry->before.entries != 0 || recent_.full());
  if (entry->position == position) {
    merge(event, *entry);
  } else if (is_forgotten) {
    if (event.loss.has_value() && std::isfinite(event.loss.value()) &&
        event.loss.value() < entry->before.best_loss) {
      entry->before.best_loss = event.loss.value();
      entry->before.best = position;
    }
  } else {
    // The entry after it has stood for this step too, unless this is before the first.
    const auto after = steps_between(position.step, entry->position.step);
    Entry late{.position = position, .before = entry->before, .merged = {}};
    late.steps = entry->steps > after ? entry->steps - after : 1;
    entry->steps = after;
    if (entry == recent_.begin()) note_gap(position.step, entry->position.step);
    if (entry == recent_.begin() && recent_.size() > 1)  // the second has counted steps before the first
      recent_[1].steps =
          std::min(recent_[1].steps, steps_between(entry->position.step, recent_[1].position.step));
    merge(event, late);
    entry = recent_.insert(entry, late);
  }
  for (; std::next(entry) != recent_.end(); ++entry) std::next(entry)->before = totals_after(*entry);
}

void StepLog::add(const training::Checkpoint& event) {
  checkpoints_.push_back({optional_of(event.step), optional_of(event.loss), optional_of(event.accuracy),
                          optional_of(event.val_loss)});
  ++(recent_.empty() ? checkpoints_before_steps_ : recent_.back().checkpoints);
  add_milestone(totals());
}

RINGTAP_INLINE StepLog::Totals StepLog::totals() const noexcept {
  if (recent_.empty()) return {.last = {}, .checkpoints = checkpoints_before_steps_, .best = {}};
  return totals_after(recent_.back());
}

RINGTAP_INLINE StepLog::Totals StepLog::totals_after(const Entry& entry) noexcept {
  Totals totals = entry.before;
  totals.last = entry.position;
  totals.steps += entry.steps;
  ++totals.entries;
  totals.checkpoints += entry.checkpoints;
  totals.highest_epoch = std::max(totals.highest_epoch, entry.merged.epoch.value_or(none));
  if (entry.losses != 0) {
    const double loss =
        entry.losses == 1 ? entry.merged.loss.value() : entry.merged.loss.value() / entry.losses;
    if (loss < totals.best_loss && std::isfinite(loss)) {
      totals.best_loss = loss;
      totals.best = entry.position;
    }
  }
  return totals;
}

// Forgets `target` and all after it, and returns the totals of what is left.
StepLog::Totals StepLog::roll_back(Position target) {
  ++rollbacks_;
  gaps_.clear();
  const std::uint64_t checkpoints_before = totals().checkpoints;
  Totals left;
  for (; !recent_.empty() && recent_.back().position >= target; recent_.pop_back())
    left = recent_.back().before;
  for (; milestones_.back().last >= target && milestones_.size() > 1; milestones_.pop_back()) {
    if (left.last >= target) left = milestones_.back();
  }

  if (left.last >= target) {  // the target lies between the last milestone and `left`
    const Totals later = std::exchange(left, milestones_.back());
    if (left.steps != 0 && left.last.step < target.step && target.step <= later.last.step) {
      const auto from_milestone = [&](std::int64_t step) {
        return static_cast<double>(step) - static_cast<double>(left.last.step);
      };
      const double steps = from_milestone(target.step) * static_cast<double>(later.steps - left.steps) /
                           from_milestone(later.last.step);
      left.steps += static_cast<std::uint64_t>(std::max(std::ceil(steps) - 1, 0.0));
      left.entries = std::max<std::uint64_t>(left.entries, 2);
      left.last = {target.epoch, target.step - 1};
    }
    if (later.best < target) {
      left.best_loss = later.best_loss;
      left.best = later.best;
    }
  }

  for (auto undone = checkpoints_before - left.checkpoints; undone != 0 && !checkpoints_.empty(); --undone) {
    checkpoints_.pop_back();
  }
  return left;
}

// When there are too many, the older half is thinned.
void StepLog::add_milestone(const Totals& totals) {
  if (!milestones_.empty() && milestones_.back().last == totals.last) milestones_.pop_back();
  if (milestones_.size() == max_milestones) {
    std::size_t kept = 2;  // the totals of no steps, and of the first
    for (std::size_t i = kept; i != max_milestones; ++i) {
      const std::uint64_t checkpoints = milestones_[i].checkpoints;
      const bool is_late_checkpoint = checkpoints != milestones_[i - 1].checkpoints &&
                                      checkpoints + exact_checkpoints > totals.checkpoints;
      if (i % 2 != 0 || i >= max_milestones / 2 || is_late_checkpoint) milestones_[kept++] = milestones_[i];
    }
    milestones_.resize(kept);
    if (milestone_interval_ * max_milestones < totals.entries) milestone_interval_ *= 2;
  }
  milestones_.push_back(totals);
}

void StepLog::summarise(TrainingSummary& summary) const {
  const Totals all = totals();
  summary.steps = all.steps;
  summary.rollbacks = rollbacks_;
  summary.checkpoints = all.checkpoints;
  if (all.highest_epoch != none) summary.highest_epoch = all.highest_epoch;
  if (std::isfinite(all.best_loss)) {
    summary.best_loss = all.best_loss;
    summary.best_step = all.best.step;
  }
  summary.recent_checkpoints.assign(checkpoints_.begin(), checkpoints_.end());
  for (const Entry& entry : recent_) {
    const training::Step& step = entry.merged;
    const auto loss = entry.losses != 0 ? std::optional{step.loss.value() / entry.losses} : std::nullopt;
    summary.recent_steps.push_back({entry.position.step, optional_of(step.epoch), loss,
                                    optional_of(step.grad_norm), optional_of(step.learning_rate),
                                    optional_of(step.tokens)});
    summary.final_loss = loss;
  }
}

}  // namespace ringtap::domains
