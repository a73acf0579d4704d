// Joining the faults of one process into incidents. An incident is told when it opens, again if it becomes
// more severe, and once more when the last of its faults is over.
#pragma once

#include "explain/fault.hpp"

namespace ringtap::explain {

class Incidents {
 public:
  struct Ended {
    Anomaly anomaly;                    // the last that was told, with `ended` and a message of that
    std::vector<std::uint64_t> orders;  // of all that were told
  };

  // Takes a fault with a time and its evidence, and returns whether it is news.
  bool add(const Fault& fault, std::uint64_t order);

  // Takes one that is over. Its message, if it has one, says how.
  std::optional<Ended> remove(const Fault& fault, Time time);

 private:
  struct Member {
    std::string series;
    Labels labels;
    std::string watch;
    Trouble trouble;

    bool is(const Fault& fault) const noexcept;
  };

  struct Open {
    Anomaly told;
    Time began;
    std::vector<Member> members;
    std::vector<std::uint64_t> orders;

    bool has_member(const Fault& fault) const noexcept;
    bool takes(const Fault& fault) const;
  };

  std::vector<Open> open_;
};

}  // namespace ringtap::explain
