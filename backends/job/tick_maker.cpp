#include "job/tick_maker.hpp"

#include "core/encode.hpp"

namespace ringtap::job {
namespace {

// In nanoseconds. Between two looks for a stall; and longer than a live process takes to notice one.
constexpr std::int64_t look_interval = 1'000'000'000;
constexpr std::int64_t stall_precision = 1'000'000;

// There can be one for each second, and a silence of years must not take for ever.
constexpr std::size_t most_ticks_in_silence = 7200;

}  // namespace

void TickMaker::feed(std::span<const core::Record> records) {
  std::size_t start = 0;
  for (std::size_t at = 0; at != records.size(); at += records[at].continuations + std::size_t{1}) {
    const core::Record& record = records[at];
    const auto time = static_cast<std::int64_t>(record.time);
    if (record.event == detail::tick_event) {
      has_own_ticks_ = true;
      dropped_ = core::dropped_at(record);
    } else if (recording::is_own(record)) {  // a gap is no silence
      latest_.reset();
      continue;
    } else if (needs_ticks_before(time)) {
      feeder_.feed(records.subspan(start, at - start));
      start = at;
      pass_time_until(has_own_ticks_ ? time - look_interval : time);
    }
    latest_ = std::max(latest_.value_or(time), time);
  }
  feeder_.feed(records.subspan(start));
}

bool TickMaker::needs_ticks_before(std::int64_t time) const noexcept {
  return latest_ && time > *latest_ && time - (has_own_ticks_ ? *latest_ : last_look_) > look_interval;
}

// The first tick marks where a silence begins. Within it, one comes at each moment when a live one would have
// found something.
void TickMaker::pass_time_until(std::int64_t end) {
  std::int64_t now = latest_.value_or(end);
  last_look_ = end;
  tick(now);
  if (!has_own_ticks_ && end - now <= look_interval) return;
  for (std::size_t ticks = 1; now != end && replay_.is_stall_due(end); ++ticks) {
    std::int64_t due = end;
    while (ticks != most_ticks_in_silence && due - now > stall_precision) {
      const std::int64_t middle = now + (due - now) / 2;
      (replay_.is_stall_due(middle) ? due : now) = middle;
    }
    tick(now = due);
  }
}

void TickMaker::tick(std::int64_t time) {
  const core::Record record = core::make_tick(time, false, dropped_);
  feeder_.feed({&record, 1});
}

}  // namespace ringtap::job
