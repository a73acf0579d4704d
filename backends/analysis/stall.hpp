// The `stall` anomaly: work that was coming steadily has stopped. It is of no one series, as a hung
// collective silences them all.
#pragma once

#include <array>
#include <chrono>
#include <optional>

#include "analysis/sample.hpp"
#include "core/encode.hpp"

namespace ringtap::analysis {

// Times are Unix nanoseconds.
class StallWatch {
 public:
  struct Work {
    core::ExperimentId experiment = 0;
    std::int64_t step = unknown;
  };

  // A floor of zero switches it off. `event` is what stops coming, and `advice` ends the message.
  StallWatch(std::chrono::nanoseconds floor, const char* event, const char* advice) noexcept
      : floor_{floor.count()}, event_{event}, advice_{advice} {}

  // A piece of work was done, and more is to come.
  void advance(std::int64_t time, Work work) noexcept;

  // Work goes on that is no piece, or whose event was dropped. If more is expected, the silence begins anew.
  void keep_alive(std::int64_t time) noexcept;

  // That time does not count as silence. It is told before the work that follows it.
  void excuse(core::Pause pause) noexcept;

  // No more is expected, until the next piece.
  void disarm() noexcept { last_work_.reset(); }

  std::optional<std::int64_t> last_work() const noexcept { return last_work_; }
  bool has_raised() const noexcept { return has_raised_; }  // and no work has come since
  bool is_stalled() const noexcept { return has_raised_ && last_work_; }

  // Whether a stall is to be raised now. `last_event` is the time of the latest event of any kind.
  bool is_due(std::int64_t now, std::int64_t last_event) const noexcept;

  // Whether the silence is long enough to look where the process is. That is well before a stall is due.
  bool is_silent(std::int64_t now) const noexcept;

  // Requires is_due().
  Anomaly raise(std::int64_t now, const core::Catalogue& catalogue);

 private:
  std::int64_t timeout() const noexcept;
  std::int64_t silence(std::int64_t from, std::int64_t to) const noexcept;

  const std::int64_t floor_;
  const char* const event_;
  const char* const advice_;
  Work work_;
  std::optional<std::int64_t> last_work_;
  core::Pause pause_;  // the latest
  std::uint64_t pieces_ = 0;
  std::array<std::int64_t, 2> longest_gaps_{};  // in this stretch of pieces, and in the one before
  bool has_raised_ = false;
};

}  // namespace ringtap::analysis
