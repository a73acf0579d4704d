// The user's limits that are judged by the clock: on a share of requests, on a rate, or over a window of
// time. This matches them to series and models, and gives each match its samples and the time.
#pragma once

#include <map>

#include <ringtap/options.hpp>

#include "analysis/limit_wording.hpp"
#include "analysis/series.hpp"
#include "explain/fault.hpp"

namespace ringtap::analysis {

class TimedLimits {
 public:
  // Reads limits and max_series.
  explicit TimedLimits(const Options& options);

  // Every sample of every series. All those of a second come before its close. A late one may be older.
  void add(const Batch& batch) {
    has_samples_ = true;
    if (is_on_series_) add_samples(batch);
  }

  // Every request that ends, with the labels of its series: `model` and `experiment`.
  void add_request(const Labels& labels, explain::Outcome outcome);

  // The second that ends at `time` is over. Appends a fault for each limit that has been passed since, and
  // one that `is_over` when it holds again. Returns whether it must be called for the next second even if
  // nothing comes in that; if not, seconds may be skipped.
  bool close_second(std::int64_t time, std::vector<explain::Fault>& faults);

  // Appends those that samples have brought about since the last close. There can be some if a table goes
  // back in time, as it does with one run after another.
  void take_faults(std::vector<explain::Fault>& faults);

 private:
  struct Match {
    std::size_t limit;
    LimitSubject subject;
    detect::TimedBound bound;
    bool counts_samples = false;  // and not their values
  };
  using Matches = std::vector<Match>;

  struct Model {
    std::optional<Matches> matches{};  // from the close of its first second
    std::uint64_t ended = 0;           // requests, before the open second
    std::uint64_t requests = 0;        // these three are of the open second
    std::uint64_t failures = 0;
    std::uint64_t cancellations = 0;
  };

  void add_samples(const Batch& batch);
  Matches match_series(const SeriesData& series, std::int64_t start);
  Matches match_model(const Labels& labels, std::int64_t start) const;
  void add_requests(const Labels& labels, Model& model, std::int64_t second);
  void watch_for_absence(std::int64_t now);
  bool advance(Match& match, std::int64_t now);
  void report(const Match& match, const detect::TimedBound::Change& change);

  std::vector<Limit> limits_;     // each has one bound
  std::vector<bool> has_series_;  // for each of them
  std::size_t most_models_;
  bool is_on_series_ = false;
  bool is_on_requests_ = false;

  std::map<SeriesIndex, Matches> series_;  // those that a limit covers
  std::vector<bool> is_known_;             // by index: it is there, or no limit covers it
  std::map<Labels, Model> models_;
  Matches absent_;  // of lower bounds on rates that have no series yet
  bool has_samples_ = false;
  std::optional<bool> had_samples_;  // at the last close
  std::vector<explain::Fault> found_;
};

}  // namespace ringtap::analysis
