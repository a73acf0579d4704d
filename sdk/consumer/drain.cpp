#include "consumer/drain.hpp"

#include <algorithm>

namespace ringtap::core {

Drain::Drain(RingPool& pool, ClockReading start, std::int64_t unix_offset, ExperimentId experiment, Sink sink)
    : pool_{pool},
      calibration_{start},
      unix_offset_{unix_offset},
      experiment_{experiment},
      sink_{std::move(sink)},
      time_{start.nanoseconds + unix_offset},
      cursors_(pool.settings().max_rings) {
  open_.reserve(cursors_.size());
  heap_.reserve(cursors_.size());
}

std::uint64_t Drain::run(ClockReading now) {
  calibration_.observe(now);
  cutoff_ = now.ticks;
  previous_time_ = std::exchange(time_, now.nanoseconds + unix_offset_);
  const std::uint64_t fullest = open_cursors();

  const auto later = [](const Cursor* a, const Cursor* b) { return b->precedes(*a); };
  std::make_heap(heap_.begin(), heap_.end(), later);
  while (heap_.size() > 1) {
    std::pop_heap(heap_.begin(), heap_.end(), later);
    Cursor& first = *heap_.back();
    bool has_more = true;
    do {
      take(first);
      has_more = peek(first);
    } while (has_more && !heap_.front()->precedes(first));
    if (has_more) {
      std::push_heap(heap_.begin(), heap_.end(), later);
    } else {
      heap_.pop_back();
    }
  }
  if (!heap_.empty()) {
    do take(*heap_.front());
    while (peek(*heap_.front()));
  }
  if (batch_size_ != 0) hand_over();
  return fullest;
}

std::uint64_t Drain::open_cursors() {
  open_.clear();
  heap_.clear();
  std::uint64_t fullest = 0;
  pool_.for_each_warm([&](RingIndex index, Ring& ring) {
    Cursor& cursor = cursors_[index];
    // Acquire: pairs with the release in write() and write_long(), and makes the records visible.
    cursor.overdue = std::exchange(cursor.end, ring.head.load(std::memory_order_acquire));
    const std::uint64_t waiting = cursor.end - cursor.position;
    if (waiting == 0) return;
    fullest = std::max(fullest, waiting);
    cursor.ring = &ring;
    // Unstamped samples all share one time. Dealt in proportion, two threads' samples arrive mixed as
    // they were made, and not as two runs that a detector would take for a shift.
    cursor.stride = (std::uint64_t{1} << 62U) / waiting;
    cursor.progress = cursor.stride / 2;
    open_.push_back(&cursor);
    if (peek(cursor)) heap_.push_back(&cursor);
  });
  return fullest;
}

// Returns whether the cursor has an event for this run, and if so sets its time.
RINGTAP_INLINE bool Drain::peek(Cursor& cursor) const noexcept {
  if (cursor.position == cursor.end) return false;
  const std::uint64_t ticks = cursor.ring->at(cursor.position).time;
  if (ticks == 0) {
    cursor.time = std::max(cursor.time, previous_time_);
    return true;
  }
  // Stamped after the cutoff, it may follow an event that came too late for a head already read. It
  // waits one run and no more, because a core whose counter runs ahead must not stall its ring.
  if (static_cast<std::int64_t>(ticks - cutoff_) > 0 && cursor.position >= cursor.overdue) return false;
  cursor.time = std::max(cursor.time, calibration_.time_of(ticks) + unix_offset_);
  return true;
}

RINGTAP_INLINE void Drain::take(Cursor& cursor) {
  constexpr std::uint64_t records_ahead = 16;  // the lines are in the producer's cache, a long way off
  Ring& ring = *cursor.ring;
  // Beyond `end` the producer is still writing, and a prefetch would take its line away.
  if (cursor.end - cursor.position > records_ahead)
    __builtin_prefetch(&ring.at(cursor.position + records_ahead));

  const Record& source = ring.at(cursor.position);
  Record* const copy = &batch_[batch_size_];
  *copy = source;
  copy->time = static_cast<std::uint64_t>(cursor.time);
  if (source.experiment == 0) copy->experiment = experiment_;
  if (source.tick_slots != 0) {
    for (unsigned slots = source.tick_slots; slots != 0; slots &= slots - 1) {
      const int slot = std::countr_zero(slots);
      copy->slots[slot] = static_cast<std::uint64_t>(calibration_.duration_of(source.slots[slot]));
    }
    copy->tick_slots = 0;
  }
  const std::size_t records = source.continuations + std::size_t{1};
  for (std::size_t i = 1; i != records; ++i) copy[i] = ring.at(cursor.position + i);

  cursor.position += records;
  cursor.progress += cursor.stride * records;
  ++batch_events_;
  batch_size_ += records;
  if (batch_size_ >= batch_records) hand_over();
}

void Drain::hand_over() {
  sink_({batch_.data(), std::exchange(batch_size_, 0)}, std::exchange(batch_events_, 0));
  for (const Cursor* cursor : open_) {
    std::atomic<std::uint64_t>& tail = cursor->ring->tail;
    // Release: pairs with the acquire in make_room(). These slots have been read, and may be overwritten.
    if (tail.load(std::memory_order_relaxed) != cursor->position)
      tail.store(cursor->position, std::memory_order_release);
  }
}

}  // namespace ringtap::core
