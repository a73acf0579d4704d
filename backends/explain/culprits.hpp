// When one rank hangs or dies, the others hang or fail after it. This finds the one that began it.
#pragma once

#include <span>

#include <ringtap/anomaly.hpp>

namespace ringtap::explain {

// A rank, as it was last heard from.
struct RankState {
  enum class Fate : std::uint8_t { running, ended, died };

  std::string rank;
  std::string host;
  std::string attempt;  // the same for the ranks of one start of one job
  Fate fate = Fate::running;
  std::optional<std::int64_t> step{};
  Time last_seen{};
  std::vector<Evidence> place{};
};

// `members` are the stalls, or the failures, of one incident; `ranks` are all of their attempt. Returns one
// anomaly that stands for them all, or nothing if there is no more to say than each does.
std::optional<Anomaly> find_culprit(std::span<Anomaly* const> members,
                                    std::span<const RankState* const> ranks);

}  // namespace ringtap::explain
