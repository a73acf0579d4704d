// Watches each tag of a model's requests against its peers: one tenant, worker or route that is slower, or
// fails more.
#pragma once

#include <deque>
#include <unordered_map>

#include "detect/peers.hpp"
#include "explain/request_log.hpp"

namespace ringtap::domains {

class TagWatch {
 public:
  // What a set of tags stands for here.
  struct Set {
    std::vector<std::uint32_t> tags;
    std::uint64_t route = 0;  // a hash: routes do different work, so each is compared with its own past
  };

  struct Finding {
    Labels tag;
    std::optional<explain::Timing> timing;  // or else it is of failures
    detect::Verdict verdict;
  };

  const Set& set_of(core::NameId id, const Labels& tags);

  // For each request, its outcome first. With no threshold, failures are not judged.
  void add_time(const Set& set, explain::Timing timing, const detect::Score& score, std::int64_t time,
                double threshold);
  void add_outcome(const Set& set, bool has_failed, std::int64_t time, std::optional<double> threshold);

  // While all requests are slow, those of no tag are singled out.
  void set_all_slow(bool are_all_slow) noexcept { are_all_slow_ = are_all_slow; }

  // What has been found in that second.
  std::vector<Finding> close_second(std::int64_t time);

  bool has_faults() const noexcept { return !faults_.empty(); }

 private:
  // A request's pace is one of three timings, and one test does for them all.
  enum Test : std::uint8_t { first_token, pace, failures };

  struct Tag {
    Labels pair;
    std::array<detect::SlowerThanPeers, 2> slower{};
    detect::FailsMoreThanPeers fails{};
    std::int64_t last = 0;
    double last_outcome = 0;  // among those of all requests
    double gap = 0;           // the usual one between two of its own

    detect::Lifecycle& lifecycle(Test test) noexcept {
      return test == failures ? fails.lifecycle() : slower[test].lifecycle();
    }
  };

  struct Open {
    std::uint32_t tag;
    Test test;
    std::optional<explain::Timing> timing;
  };

  bool is_excused(const Set& set, std::uint32_t tag, Test test) const noexcept;
  void note(const Open& fault, const detect::Verdict& verdict);

  std::deque<Tag> tags_;
  std::map<Labels, std::uint32_t> indices_;
  std::unordered_map<core::NameId, Set> sets_;
  Set uncached_;
  double failing_share_ = 0;  // of the last few hundred requests
  detect::Outcomes outcomes_;
  bool are_all_slow_ = false;
  std::vector<Open> faults_;
  std::vector<Finding> found_;
};

}  // namespace ringtap::domains
