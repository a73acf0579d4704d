// Draining: from many rings in ticks to one stream in time order, in nanoseconds, with threads.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "core/catalogue.hpp"
#include "core/clock.hpp"
#include "producer/ring_pool.hpp"

namespace ringtap::core {

// Order is exact within a ring, and times never go back within one. Across rings, an event that was
// published before another was stamped comes first.
class Drain {
 public:
  // Gets whole events, and their number.
  using BatchHandler = std::function<void(std::span<const Record> records, std::size_t events)>;

  // `unix_offset` is added to all times. Events of experiment 0 are given `experiment`. Each batch goes to
  // `persist` before the rings' slots are released, and to `deliver` after.
  Drain(RingPool& pool, ThreadTable& threads, ClockReading start, std::int64_t unix_offset,
        ExperimentId experiment, BatchHandler deliver, BatchHandler persist = {});

  // Hands over the records stamped up to `now`, which was read just before this call, and those that
  // the last call left. So two calls take all that was published before the first, whatever its stamp.
  // Returns the largest number of records that it found in one ring.
  std::uint64_t run(ClockReading now);

  // Unix nanoseconds of the last run(): no record handed over is later.
  std::int64_t time() const noexcept { return time_; }

  // The ticks of that time, and their rate.
  std::uint64_t ticks() const noexcept { return window_.cutoff; }
  double nanoseconds_per_tick() const noexcept { return window_.calibration.nanoseconds_per_tick(); }

  const ThreadTable& threads() const noexcept { return threads_; }

  // For `persist`: calls visit(ring, tail, writer) with the tail that each ring gets for this batch, and the
  // writer of the last record before that.
  template <class Visit>
  void for_each_new_tail(Visit&& visit) const {
    for (const Cursor* cursor : open_) {
      if (cursor->ring->tail.load(std::memory_order_relaxed) != cursor->position)
        visit(*cursor->ring, cursor->position, cursor->writer);
    }
  }

 private:
  // A batch and what the pipeline does with it stay in the first-level cache.
  static constexpr std::size_t batch_records = 256;

  struct Cursor {  // one for each ring, kept between runs
    Ring* ring = nullptr;
    std::uint64_t position = 0;
    std::uint64_t end = 0;       // of what is in the ring, and for this run
    std::uint64_t goal = 0;      // the head, as this run saw it; beyond `end` if the ring has spilled
    std::uint64_t overdue = 0;   // the head, as the last run saw it
    std::int64_t time = 0;       // of the record at `position` once peek() has accepted it, else of the last
    std::uint64_t progress = 0;  // through [start, end), in fixed point: breaks ties in time
    std::uint64_t stride = 0;

    detail::RingWriter writer{};
    Origin origin = unknown_origin;  // of its events
    std::uint64_t trailers = 0;      // that they have needed

    bool precedes(const Cursor& other) const noexcept {
      return time != other.time ? time < other.time : progress < other.progress;
    }
  };

  // The stretch of time that one run covers, and how its records are converted.
  struct Window {
    Calibration calibration;
    std::int64_t unix_offset;
    ExperimentId experiment;
    std::uint64_t cutoff = 0;        // ticks
    std::int64_t previous_time = 0;  // of the run before

    bool admit(Cursor& cursor, std::uint64_t ticks) const noexcept;
    void convert(Cursor& cursor, Record& copy) const noexcept;
    void convert_durations(Record& copy, std::uint64_t stamp) const noexcept;
  };

  std::uint64_t open_cursors();
  void set_writer(Cursor& cursor, const detail::RingWriter& writer) noexcept;
  void add_trailer(Cursor& cursor, Record& copy) noexcept;
  bool peek(Cursor& cursor) const noexcept;
  bool refill(Cursor& cursor);
  void take(Cursor& cursor);
  void take_rest(Cursor& cursor);
  std::size_t take_plain(Cursor& cursor, std::size_t most) noexcept;
  void hand_over();

  RingPool& pool_;
  ThreadTable& threads_;
  const BatchHandler deliver_;
  const BatchHandler persist_;
  Window window_;
  std::int64_t time_;

  std::vector<Cursor> cursors_;
  std::vector<Cursor*> open_;
  std::vector<Cursor*> heap_;

  std::array<Record, batch_records + detail::max_continuations> batch_{};
  std::size_t batch_size_ = 0;
  std::size_t batch_events_ = 0;
};

}  // namespace ringtap::core
