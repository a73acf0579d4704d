#include "consumer/drain.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "producer/introduction.hpp"

namespace ringtap::core {

// The lines are in the producer's cache, a long way off, so they are asked for early. But not beyond a
// cursor's `end`: the producer is still writing there, and a prefetch would take its line away.
constexpr std::uint64_t records_ahead = 32;

// Half of the threads' numbers go to whichever come first. The rest are kept for busy ones, whose trailers
// would slow all that follows the drain, so that no crowd of short-lived threads can take them.
constexpr std::size_t numbers_for_any_thread = ThreadTable::capacity / 2;
constexpr std::uint64_t events_of_a_busy_thread = 10'000;

namespace {

// All of a record's header but its time. One load and one store of it cost half of those of its fields.
RINGTAP_INLINE std::uint64_t word_of(const Record& record) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, reinterpret_cast<const char*>(&record) + offsetof(Record, event), sizeof word);
  return word;
}

RINGTAP_INLINE void set_word(Record& record, std::uint64_t word) noexcept {
  std::memcpy(reinterpret_cast<char*>(&record) + offsetof(Record, event), &word, sizeof word);
}

}  // namespace

Drain::Drain(RingPool& pool, ThreadTable& threads, ClockReading start, std::int64_t unix_offset,
             ExperimentId experiment, BatchHandler deliver, BatchHandler persist)
    : pool_{pool},
      threads_{threads},
      deliver_{std::move(deliver)},
      persist_{std::move(persist)},
      window_{Calibration{start}, unix_offset, experiment},
      time_{start.nanoseconds + unix_offset},
      cursors_(pool.settings().max_rings) {
  open_.reserve(cursors_.size());
  heap_.reserve(cursors_.size());
}

std::uint64_t Drain::run(ClockReading now) {
  window_.calibration.observe(now);
  window_.cutoff = now.ticks;
  window_.previous_time = std::exchange(time_, now.nanoseconds + window_.unix_offset);
  const std::uint64_t fullest = open_cursors();

  const auto later = [](const Cursor* a, const Cursor* b) { return b->precedes(*a); };
  std::make_heap(heap_.begin(), heap_.end(), later);
  while (heap_.size() > 1) {
    std::pop_heap(heap_.begin(), heap_.end(), later);
    Cursor& first = *heap_.back();
    bool has_more = true;
    do {
      take(first);
      has_more = peek(first) || refill(first);
    } while (has_more && !heap_.front()->precedes(first));
    if (has_more) {
      std::push_heap(heap_.begin(), heap_.end(), later);
    } else {
      heap_.pop_back();
    }
  }
  if (!heap_.empty()) {
    do {
      take_rest(*heap_.front());
    } while (refill(*heap_.front()));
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
    // Its acquire pairs with the release in publish(), and makes the records visible.
    cursor.overdue = std::exchange(cursor.goal, pool_.reserves().refill(ring));
    cursor.end = std::min(cursor.goal, ring.head.load(std::memory_order_relaxed));
    const std::uint64_t waiting = cursor.goal - cursor.position;
    if (waiting == 0) return;
    fullest = std::max(fullest, waiting);
    cursor.ring = &ring;
    if (ring.writer_since == cursor.position) set_writer(cursor, ring.writer);
    // Unstamped samples all share one time. Interleaving the rings in proportion to their backlogs keeps two
    // threads' samples mixed: as two runs, a detector would take them for a shift.
    cursor.stride = (std::uint64_t{1} << 62U) / waiting;
    cursor.progress = cursor.stride / 2;
    open_.push_back(&cursor);
    if (peek(cursor)) heap_.push_back(&cursor);
  });
  return fullest;
}

[[gnu::noinline]] void Drain::set_writer(Cursor& cursor, const detail::RingWriter& writer) noexcept {
  cursor.writer = writer;
  cursor.origin = threads_.add(StoredThread::of(writer), numbers_for_any_thread);
  cursor.trailers = 0;
}

[[gnu::noinline]] void Drain::add_trailer(Cursor& cursor, Record& copy) noexcept {
  const StoredThread thread = StoredThread::of(cursor.writer);
  if (++cursor.trailers == events_of_a_busy_thread) cursor.origin = threads_.add(thread);
  set_thread(copy, cursor.origin, thread);
}

// Returns whether the event at the cursor, stamped `ticks`, is for this run, and if so sets its time.
RINGTAP_INLINE bool Drain::Window::admit(Cursor& cursor, std::uint64_t ticks) const noexcept {
  if (ticks == detail::no_stamp) {
    cursor.time = std::max(cursor.time, previous_time);
    return true;
  }
  // Stamped after the cutoff, it may follow an event that came too late for a head already read. It
  // waits one run and no more, because a core whose counter runs ahead must not stall its ring.
  if (static_cast<std::int64_t>(ticks - cutoff) > 0 && cursor.position >= cursor.overdue) return false;
  cursor.time = std::max(cursor.time, calibration.time_of(ticks) + unix_offset);
  return true;
}

RINGTAP_INLINE void Drain::Window::convert_durations(Record& copy, std::uint64_t stamp) const noexcept {
  for (unsigned slots = std::exchange(copy.tick_slots, 0); slots != 0; slots &= slots - 1) {
    std::uint64_t& slot = copy.slots[std::countr_zero(slots)];
    slot = static_cast<std::uint64_t>(calibration.between(stamp - slot, stamp));
  }
}

// Turns a copy of the record at the cursor into what the stream carries, and moves the cursor past its
// event.
RINGTAP_INLINE void Drain::Window::convert(Cursor& cursor, Record& copy) const noexcept {
  const std::uint64_t stamp = std::exchange(copy.time, static_cast<std::uint64_t>(cursor.time));
  if (copy.experiment == 0) copy.experiment = experiment;
  if (copy.tick_slots != 0) convert_durations(copy, stamp);
  set_origin(copy, cursor.origin);
  std::size_t records = 1;
  if (RINGTAP_UNLIKELY(copy.continuations != 0)) {
    for (; records <= copy.continuations; ++records)
      (&copy)[records] = cursor.ring->at(cursor.position + records);
  }
  cursor.position += records;
}

RINGTAP_INLINE bool Drain::peek(Cursor& cursor) const noexcept {
  return cursor.position != cursor.end && window_.admit(cursor, cursor.ring->at(cursor.position).time);
}

// For a cursor that has no more in its ring: brings more from its reserve, and then is as peek().
bool Drain::refill(Cursor& cursor) {
  if (cursor.position != cursor.end || cursor.end == cursor.goal) return false;
  if (batch_size_ != 0) hand_over();  // which makes room
  pool_.reserves().refill(*cursor.ring);
  cursor.end = std::min(cursor.goal, cursor.ring->head.load(std::memory_order_relaxed));
  return peek(cursor);
}

RINGTAP_INLINE void Drain::take(Cursor& cursor) {
  if (cursor.end - cursor.position > records_ahead)
    __builtin_prefetch(&cursor.ring->at(cursor.position + records_ahead));
  const std::uint64_t start = cursor.position;
  if (RINGTAP_UNLIKELY(cursor.ring->at(start).event == detail::new_writer_event))
    set_writer(cursor, writer_in(cursor.ring->at(cursor.position++)));
  Record& copy = batch_[batch_size_] = cursor.ring->at(cursor.position);
  window_.convert(cursor, copy);
  if (RINGTAP_UNLIKELY(cursor.origin == origin_in_trailer)) add_trailer(cursor, copy);
  cursor.progress += cursor.stride * (cursor.position - start);
  ++batch_events_;
  batch_size_ += copy.continuations + std::size_t{1};
  if (batch_size_ >= batch_records) hand_over();
}

// With one ring there is nothing to merge.
void Drain::take_rest(Cursor& cursor) {
  const std::uint64_t capacity = cursor.ring->capacity();
  while (cursor.position != cursor.end) {
    const std::size_t before_wrap = capacity - (cursor.position & (capacity - 1));
    const std::size_t most =
        std::min({cursor.end - cursor.position, batch_records - batch_size_, before_wrap});
    if (cursor.origin == origin_in_trailer || take_plain(cursor, most) != most) {
      if (!peek(cursor)) return;
      take(cursor);
    } else if (batch_size_ == batch_records) {
      hand_over();
    }
  }
}

// As peek() and take(), in a third of the instructions, for as long as events have a recent stamp or none,
// and end within `most` records. Returns how many records those had.
std::size_t Drain::take_plain(Cursor& cursor, std::size_t most) noexcept {
  // Locals, which the stores to the records cannot alias.
  const Record* from = &cursor.ring->at(cursor.position);
  Record* to = &batch_[batch_size_];
  const std::uint64_t cutoff = window_.cutoff;
  const std::uint64_t plain_age = window_.calibration.plain_age();
  const double rate = window_.calibration.nanoseconds_per_tick();
  const std::int64_t now = time_;
  const std::int64_t unstamped = window_.previous_time;
  const std::uint64_t experiment = word_of({0, 0, window_.experiment, 0, 0, 0, {}});
  const std::uint64_t origin = word_of({0, 0, 0, 0, 0, cursor.origin, {}});
  const std::uint64_t experiment_bits = word_of({0, 0, 0xffff, 0, 0, 0, {}});
  const std::uint64_t rare_bits = word_of({0, 0, 0, 0, 0xff, 0xff, {}});
  const std::size_t ahead = cursor.end - cursor.position > most + records_ahead ? records_ahead : 0;

  std::int64_t time = cursor.time;
  std::size_t continuations = 0;
  const Record* const end = from + most;
  for (; from != end; ++from, ++to) {
    __builtin_prefetch(reinterpret_cast<const char*>(from) + ahead * sizeof(Record));
    std::uint64_t word = word_of(*from);
    const bool is_rare = RINGTAP_UNLIKELY((word & rare_bits) != 0);
    if (is_rare && (from->continuations >= end - from || from->event == detail::new_writer_event)) break;
    const std::uint64_t stamp = from->time;
    const std::uint64_t age = cutoff - stamp;
    if (RINGTAP_LIKELY(age < plain_age)) {
      time = std::max(
          time, now - static_cast<std::int64_t>(static_cast<double>(static_cast<std::int64_t>(age)) * rate));
    } else if (stamp == detail::no_stamp) {
      time = std::max(time, unstamped);
    } else {
      break;
    }
    if ((word & experiment_bits) == 0) word |= experiment;
    to->time = static_cast<std::uint64_t>(time);
    std::memcpy(to->slots, from->slots, sizeof to->slots);
    if (RINGTAP_LIKELY(!is_rare)) {
      set_word(*to, word | origin);
      continue;
    }
    set_word(*to, word);
    window_.convert_durations(*to, stamp);
    set_origin(*to, cursor.origin);
    continuations += from->continuations;
    for (const Record* const last = from + from->continuations; from != last;) {
      *++to = *++from;
      __builtin_prefetch(reinterpret_cast<const char*>(from) + ahead * sizeof(Record));
    }
  }
  const std::size_t count = most - static_cast<std::size_t>(end - from);
  cursor.time = time;
  cursor.position += count;
  batch_size_ += count;
  batch_events_ += count - continuations;
  return count;
}

void Drain::hand_over() {
  const std::span<const Record> batch{batch_.data(), std::exchange(batch_size_, 0)};
  const std::size_t events = std::exchange(batch_events_, 0);
  if (persist_) persist_(batch, events);
  // Release: pairs with the acquire in write_beyond_limit(). These slots have been read, and may be
  // overwritten.
  for_each_new_tail([](Ring& ring, std::uint64_t tail, const detail::RingWriter& /*writer*/) {
    ring.tail.store(tail, std::memory_order_release);
  });
  deliver_(batch, events);
}

}  // namespace ringtap::core
