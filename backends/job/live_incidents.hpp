// Turning the anomalies of a job's processes into news while it runs: one message for each incident.
//
// A rank's anomaly is held until the other ranks have had their chance to have it too, or for two seconds.
// It has no clock of its own.
#pragma once

#include <deque>
#include <functional>
#include <set>

#include "explain/rank_incidents.hpp"

namespace ringtap::job {

class LiveIncidents {
 public:
  using Clock = std::chrono::steady_clock;

  // The ranks of an attempt that have a series, as they are now.
  using Peers =
      std::function<std::vector<explain::RankState>(const std::string& attempt, const core::SeriesKey&)>;

  // An anomaly with the label `rank`; or the end of one.
  void add(Anomaly anomaly, const std::string& attempt, Clock::time_point now);
  void add_end(const Anomaly& end, const std::string& attempt);

  // Appends what is ready to be told; at Clock::time_point::max(), all.
  void take(Clock::time_point now, const Peers& peers_of, std::vector<Anomaly>& news);

 private:
  struct Pending {
    std::string attempt;
    Clock::time_point since;
    std::vector<Anomaly> members;
    std::optional<Anomaly> told{};
    std::set<std::string> open_ranks{};  // whose own incident has not ended
    std::optional<Anomaly> end{};        // the latest rank's
  };

  void tell(Pending& incident, const std::vector<explain::RankState>& peers, bool may_spread);

  std::deque<Pending> incidents_;  // the told ones stay a while, for latecomers and for their ends
  std::uint64_t next_id_ = 0;
};

}  // namespace ringtap::job
