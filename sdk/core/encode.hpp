// Turning an event of any length into consecutive records.
#pragma once

#include <array>
#include <span>

#include <ringtap/detail/codec.hpp>

#include "core/origin.hpp"

namespace ringtap::core {

// One event, encoded. Its time and experiment are the caller's to set, in front().
class EncodedEvent {
 public:
  EncodedEvent(detail::EventId event, const detail::LongContents& contents) noexcept;

  template <class E>
  static EncodedEvent of(detail::EventId id, const E& event) noexcept {
    detail::LongContents contents;
    detail::pack(event, contents);
    return {id, contents};
  }

  // Once at most. `threads` are those of the event's catalogue. The name is copied, and cut to 60 bytes.
  void set_thread(ThreadTable& threads, ThreadInfo thread) noexcept {
    const StoredThread stored = StoredThread::of(thread);
    core::set_thread(front(), threads.add(stored), stored);
  }

  detail::Record& front() noexcept { return records_[0]; }
  std::span<const detail::Record> records() const noexcept {
    return {records_.data(), records_[0].continuations + std::size_t{1}};
  }

 private:
  std::array<detail::Record, 1 + detail::max_continuations> records_;  // only records() are initialised
};

// Calls `visit` with the first record of each event in `records`.
template <class Visit>
void for_each_event(std::span<const detail::Record> records, Visit&& visit) {
  for (std::size_t i = 0; i < records.size(); i += records[i].continuations + std::size_t{1})
    visit(records[i]);
}

// What a tick says was dropped since the one before, of the events by which a stall is judged.
namespace dropped_work {
inline constexpr std::uint64_t is_known = 1;  // release 0.1.0 did not say
inline constexpr std::uint64_t training_progress = 2;
inline constexpr std::uint64_t training_end = 4;
inline constexpr std::uint64_t requests = 8;
}  // namespace dropped_work

// A stretch of Unix nanoseconds in which the process did not run, as after SIGSTOP.
struct Pause {
  std::int64_t start = 0;
  std::int64_t end = 0;
};

// A tick carries time into the stream, and so into a pipeline that has no clock of its own.
// A tick that `settles` asks for all earlier events to be analysed now. Slot 2 is the recording's.
inline detail::Record make_tick(std::int64_t time, bool settles, std::uint64_t dropped_so_far = 0,
                                std::uint64_t work = 0, Pause pause = {}) noexcept {
  detail::Record tick{static_cast<std::uint64_t>(time), detail::tick_event, 0, 0, 0, 0, {}};
  tick.slots[0] = settles ? 1U : 0U;
  tick.slots[1] = dropped_so_far;
  tick.slots[3] = work | dropped_work::is_known;
  tick.slots[4] = static_cast<std::uint64_t>(pause.start);
  tick.slots[5] = static_cast<std::uint64_t>(pause.end);
  return tick;
}

inline bool tick_settles(const detail::Record& tick) noexcept { return tick.slots[0] != 0; }
inline std::uint64_t dropped_at(const detail::Record& tick) noexcept { return tick.slots[1]; }
inline std::uint64_t work_dropped_at(const detail::Record& tick) noexcept { return tick.slots[3]; }
inline Pause pause_at(const detail::Record& tick) noexcept {
  return {static_cast<std::int64_t>(tick.slots[4]), static_cast<std::int64_t>(tick.slots[5])};
}

}  // namespace ringtap::core
