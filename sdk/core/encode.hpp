// Turning an event of any length into consecutive records.
#pragma once

#include <array>
#include <span>

#include <ringtap/detail/codec.hpp>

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

// A tick carries time into the stream, and so into a pipeline that has no clock of its own.
// A tick that `settles` asks for all earlier events to be analysed now.
inline detail::Record make_tick(std::int64_t time, bool settles, std::uint64_t dropped_so_far = 0) noexcept {
  return {static_cast<std::uint64_t>(time),   detail::tick_event, 0, 0, 0, 0,
          {settles ? 1U : 0U, dropped_so_far}};
}

inline bool tick_settles(const detail::Record& tick) noexcept { return tick.slots[0] != 0; }
inline std::uint64_t dropped_at(const detail::Record& tick) noexcept { return tick.slots[1]; }

}  // namespace ringtap::core
