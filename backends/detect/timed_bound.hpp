// One bound of a user's Limit that is judged by the clock, on one series or on one model's requests.
//
// The window is a ring of slices, which keep only sums. So its memory depends neither on its length nor on
// how fast samples come. The bound is judged at the end of each slice. All times are whole Unix seconds.
#pragma once

#include <vector>

#include <ringtap/options.hpp>

#include "detect/limit_watch.hpp"

namespace ringtap::detect {

class TimedBound {
 public:
  // 1.5 kB. Any window of whole minutes divides evenly into them.
  static constexpr std::int64_t most_slices = 60;

  // One or two bad samples are a mishap, and no share or quantile.
  static constexpr double fewest_past = 3;

  // With fewer, a share must be past its bound even if the missing ones would all have been good.
  static constexpr double fewest_requests = 20;

  // Seconds. An incident ends after as long a calm as it took to begin, but nobody waits longer for that
  // news.
  static constexpr std::int64_t longest_calm = 600;

  struct Terms {
    Bound bound;  // of a rate, for each second; of a share, from 0 to 1
    Measure measure;
    std::int64_t window;
    std::int64_t lasting;
  };

  struct Sums {
    double count = 0;
    double amount = 0;  // for a mean or a rate, the total; otherwise how many are past the bound
    double worst = 0;   // the sample that is furthest to the bad side
  };

  // An incident begins or ends.
  struct Change {
    bool is_over;
    std::int64_t time;
    std::int64_t since;  // when the bound was first passed, or first held again
    Sums window;
  };

  // `start` is the second in which the watch begins.
  TimedBound(const Terms& terms, std::int64_t start);

  // With the window rounded up to whole slices.
  const Terms& terms() const noexcept { return terms_; }

  // These add to the open slice. For a rate, a value is the amount that it counts for.
  void add(double value) noexcept;
  void add_requests(std::uint64_t all, std::uint64_t bad) noexcept;

  // The end of the open slice.
  std::int64_t due() const noexcept { return due_; }

  // Closes the slices that end by `time`, and stops early at one that brings a change.
  std::optional<Change> advance(std::int64_t time);

  // Whether time alone can change nothing.
  bool is_at_rest() const noexcept;

  bool is_open() const noexcept { return is_open_; }

 private:
  enum class Verdict : std::uint8_t { none, within, past };

  void merge(Sums& sums, const Sums& more) const noexcept;
  Sums close_slice() noexcept;
  Verdict judge(const Sums& window) const noexcept;
  std::optional<Change> follow(Verdict verdict, std::int64_t time, const Sums& window) noexcept;

  Terms terms_;
  std::int64_t slice_seconds_;
  std::int64_t due_;
  std::int64_t full_at_;  // from then on, the window lies wholly after the start
  std::vector<Sums> slices_;
  std::size_t oldest_ = 0;
  Sums open_{};
  bool is_empty_ = true;  // the closed slices are
  bool is_open_ = false;
  std::optional<std::int64_t> turning_since_;  // from then on, each verdict has gone against `is_open_`
};

}  // namespace ringtap::detect
