// Merging the results of a job's processes, in time that is linear in the processes, and in the anomalies
// but for their sorting.
#pragma once

#include <set>
#include <unordered_map>

#include "explain/culprits.hpp"
#include "pipeline/pipeline.hpp"

namespace ringtap::job {

// "rank 3" or "pid 4242", safe to print.
std::string owner_of(const Properties& process);

class Merger {
 public:
  // In the order in which they began. The ranks of one attempt can share an incident.
  void add(pipeline::RawSnapshot process, const Properties& properties, std::string attempt, bool is_alone);

  // One that is of no single process.
  void add(Anomaly anomaly);

  // So that a rank that holds up the others can be told from them.
  void add(explain::RankState rank) { ranks_.push_back(std::move(rank)); }

  Snapshot finish() &&;

 private:
  struct Kept {
    Anomaly anomaly;
    std::optional<Time> order;   // by time, and those of one process in its order, whatever their times
    const std::string* attempt;  // null unless its rank is still to be named
  };

  void keep_worst();

  pipeline::RawSnapshot all_{{}, {}, &simd::kernels()};
  std::unordered_map<core::SeriesKey, std::size_t, core::SeriesKeyHash> places_;
  std::vector<Kept> anomalies_;
  std::set<std::string> attempts_;
  std::vector<explain::RankState> ranks_;
};

}  // namespace ringtap::job
