// Finding a rank that is slower than its peers.
//
// Collectives make all ranks' steps equally long, so what is compared is the time outside them. Ranks are
// lined up by step, and never by their clocks, which may differ.
#pragma once

#include <map>

#include <boost/container/flat_map.hpp>

#include <ringtap/anomaly.hpp>

namespace ringtap::job {

// The time that one rank spent on one part of its work, in stretches of steps. Its memory is bounded.
class Pace {
 public:
  struct Stretch {
    double work = 0;     // seconds
    double elapsed = 0;  // from each sample to the next
    std::uint64_t samples = 0;
    std::int64_t step = 0;  // of its first sample
    Time time{};
  };

  void add(std::int64_t step, Time time, double work, double elapsed);

  // A stretch has the steps that are the same but for their lowest `shift` bits.
  void coarsen_to(int shift);
  int shift() const noexcept { return shift_; }
  const auto& stretches() const noexcept { return stretches_; }

 private:
  void join(const Stretch& stretch);

  boost::container::flat_map<std::int64_t, Stretch> stretches_;
  int shift_ = 0;
};

// A restart can give a rank another host, and a host other ranks.
struct Worker {
  std::string rank;
  std::string host;

  auto operator<=>(const Worker&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

class Stragglers {
 public:
  // The events that its handlers need.
  static EventPatterns events() { return {"training", "user.scope"}; }

  // For one process. A rank may have several, as after a restart. It must not outlive this.
  Handler handler_for(const Worker& worker);

  // One for each slow rank, with the label `rank`; and only one for a host that was slow under several in
  // turn.
  std::vector<Anomaly> find();
  bool has_news() const noexcept { return has_news_; }  // since that

  using Paces = std::map<Worker, Pace>;

 private:
  class Process;

  struct Life {
    Time began;  // by its host's clock
    Time ended;
    std::optional<std::int64_t> first_step{};
  };

  std::vector<Anomaly> join_by_host(std::vector<std::pair<Worker, Anomaly>> found) const;

  Paces outside_;                                     // of collectives
  std::map<std::string, Paces, std::less<>> scopes_;  // by name
  std::map<Worker, Life> lives_;
  bool has_news_ = false;
};

}  // namespace ringtap::job
