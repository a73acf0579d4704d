// Pauses: a scope, such as `gc`, that now and then takes far longer than it has, while no request makes
// progress. They are too rare to move a median, and each is felt by every open request.
//
// A paused server cannot start a request either, so a pause in which it seemed idle counts as time lost. But
// only those with open requests prove that the scope holds them up.
#pragma once

#include <deque>
#include <map>

#include "analysis/series_table.hpp"
#include "detect/verdict.hpp"
#include "explain/fault.hpp"

namespace ringtap::domains {

class PauseWatch {
 public:
  // From `from` to `to` no request had a token or an answer, or none was open at all.
  void add_silence(std::int64_t from, std::int64_t to, bool has_requests);

  void close_second(std::int64_t time, const analysis::SeriesTable& table,
                    std::vector<explain::Fault>& faults);

  bool has_faults() const noexcept { return culprit_.has_value(); }

 private:
  struct Stretch {
    std::int64_t from;
    std::int64_t to;
    bool has_requests = false;

    double seconds() const noexcept { return detect::seconds_between(from, to); }
  };

  struct Scope {
    core::SeriesKey key{};
    double threshold = 1;
    double longest = 0;  // in seconds, that was no pause
    std::deque<Stretch> pauses{};
  };

  std::optional<Stretch> if_silent(Stretch stretch) const noexcept;
  void read_scopes(std::int64_t time, const analysis::SeriesTable& table);
  std::optional<detect::Verdict> judge(Scope& scope, std::int64_t time, double& share);

  std::deque<Stretch> silences_;
  std::map<analysis::SeriesIndex, Scope> scopes_;
  double seconds_ = 0;  // of serving
  std::optional<analysis::SeriesIndex> culprit_;
  detect::Lifecycle lifecycle_;
};

}  // namespace ringtap::domains
