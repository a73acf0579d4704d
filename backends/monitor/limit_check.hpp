// Warns of each live limit that matches no series, once: a promise that nothing watches is worse than none.
#pragma once

#include "pipeline/pipeline.hpp"

namespace ringtap::monitor {

// For the consumer.
class LimitCheck {
 public:
  // A limit whose name is close to a series' is told early. Any other may be for a series that is still to
  // come, such as the first evaluation's.
  static constexpr std::chrono::minutes wait_for_slips{1};
  static constexpr std::chrono::minutes wait_for_all{10};

  // A forked or spawned worker, or a rank other than the first, has the limits of the whole job and only some
  // of its series. So it tells only of slips.
  LimitCheck(std::vector<Limit> limits, bool is_worker) : untold_{std::move(limits)}, is_worker_{is_worker} {}

  void tick(std::int64_t time, pipeline::Pipeline& pipeline);
  void end(pipeline::Pipeline& pipeline) { check(pipeline, true, "by the end of the run, "); }

 private:
  void check(pipeline::Pipeline& pipeline, bool tells_all, const std::string& when);

  std::vector<Limit> untold_;  // that have not been seen to match, either
  const bool is_worker_;
  std::optional<std::int64_t> start_;
  std::chrono::minutes checked_{0};  // since the start
};

}  // namespace ringtap::monitor
