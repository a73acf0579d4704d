// The `stall` anomaly: work that was coming steadily has stopped. There is one for the process, as a hung
// collective silences every series at once.
#pragma once

#include <array>
#include <chrono>
#include <optional>

#include "analysis/anomaly.hpp"

namespace ringtap::analysis {

// Times are Unix nanoseconds.
class StallWatch {
 public:
  // The last piece of work. `name` outlives the watch.
  struct Work {
    std::string_view name;
    core::ExperimentId experiment = 0;
    std::int64_t step = unknown;
  };

  // A floor of zero switches it off.
  explicit StallWatch(std::chrono::nanoseconds floor) noexcept : floor_{floor.count()} {}

  // A piece of work was done, and more is to come.
  void advance(std::int64_t time, const Work& work) noexcept;

  // No more is expected, until the next piece.
  void rest() noexcept { last_work_.reset(); }

  // The program has emitted something since the last tick.
  void note_event() noexcept { has_new_events_ = true; }

  // Whether tick() would raise one.
  bool is_due(std::int64_t now) const noexcept;

  std::optional<Anomaly> tick(std::int64_t now, const core::Catalogue& catalogue);

 private:
  std::int64_t patience() const noexcept;

  const std::int64_t floor_;
  Work work_;
  std::optional<std::int64_t> last_work_;
  std::uint64_t pieces_ = 0;
  std::array<std::int64_t, 2> longest_gaps_{};  // in this stretch of pieces, and in the one before
  std::int64_t last_event_ = 0;                 // the tick after it
  bool has_new_events_ = false;
  bool has_told_ = false;
};

}  // namespace ringtap::analysis
