// Whether a server's requests are slower than usual, allowing for its load.
//
// Scores (see peers.hpp) are gathered in slices of time, and what is judged is the median of a quantile of
// each of the last five. The baseline follows it within minutes, and learns how much it moves with the load
// and how much by chance. The requests' ranks among earlier ones must bear a slowdown out.
//
//   the slowdown is                                   told
//   more than the load explains                       as soon as that is sure
//   with a load that is far beyond the usual          once that has lasted
//   gross, with any load                              once that has lasted a minute
#pragma once

#include <array>
#include <deque>

#include "detect/rank_test.hpp"
#include "detect/verdict.hpp"

namespace ringtap::detect {

class SpeedWatch {
 public:
  struct Settings {
    double quantile;       // of a slice
    double sure_seconds;   // at twice the limit or more; just past it, it takes longer
    double threshold = 1;  // multiplies the limits
  };

  explicit SpeedWatch(const Settings& settings) noexcept : settings_{settings} {}

  void add(double score, double seconds) noexcept;

  // `load` is the logarithm of the work that arrives, in any unit.
  std::optional<Verdict> close_second(std::int64_t time, double load);

  bool has_baseline() const noexcept;
  bool is_open() const noexcept { return lifecycle_.is_open(); }
  bool is_suspect() const noexcept { return is_open() || evidence_ > 0; }
  double usual_score() const noexcept { return usual_.score; }

 private:
  static constexpr std::size_t slice_requests = 5;  // at least

  struct Slice {
    std::int64_t start;
    std::int64_t end;
    double score;
    double seconds;
    double load;
    std::array<double, slice_requests> sample{};  // of its scores
  };

  // Means that fade with time, and how the score goes with the load.
  struct Baseline {
    double count = 0;
    double score = 0;
    double log_seconds = 0;
    double load = 0;
    double load_variance = 0;
    double covariance = 0;
    double deviation = 0;    // of the score, as a mean distance
    double unexplained = 0;  // the same, of what the load leaves

    double slope() const noexcept;
    void learn(const Slice& window) noexcept;
  };

  Slice close_slice(std::int64_t time, double load);
  std::optional<Verdict> judge(const Slice& window);

  Settings settings_;
  std::array<double, 64> scores_{};  // the last of the open slice: circular
  std::array<double, 64> seconds_{};
  std::size_t count_ = 0;
  std::optional<std::int64_t> slice_start_;
  std::deque<Slice> slices_;
  std::deque<Slice> unlearned_;  // windows, which a fault that is about to be found must not teach
  Baseline usual_;
  RankTest ranks_;

  double evidence_ = 0;  // in seconds at twice the limit
  double overloaded_seconds_ = 0;
  double gross_seconds_ = 0;
  double calm_seconds_ = 0;
  std::optional<std::int64_t> suspect_since_;
  Lifecycle lifecycle_;
};

}  // namespace ringtap::detect
