// Time for the pipeline of a process that is read from event lines. Only a tick finds a stall, and another
// program's lines have none.
#pragma once

#include "job/replay.hpp"

namespace ringtap::job {

class TickMaker {
 public:
  // An export has the ticks that its recording had. It gets no others, unless it was edited.
  TickMaker(const Replay& replay, ProcessFeeder& feeder, bool is_export) noexcept
      : replay_{replay}, feeder_{feeder}, has_own_ticks_{is_export} {}

  // Feeds them, with ticks between them.
  void feed(std::span<const core::Record> records);

 private:
  bool needs_ticks_before(std::int64_t time) const noexcept;
  void pass_time_until(std::int64_t end);
  void tick(std::int64_t time);

  const Replay& replay_;
  ProcessFeeder& feeder_;
  bool has_own_ticks_;
  std::optional<std::int64_t> latest_;  // of all records
  std::int64_t last_look_ = 0;          // for a stall
  std::uint64_t dropped_ = 0;
};

}  // namespace ringtap::job
