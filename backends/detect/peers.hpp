// Comparing a request's time with its like: with requests of its kind, and with the others of its moment.
//
// Times are taken as logarithms, so a difference is a ratio. Each kind (a class of sizes, a route) has an
// offset from the rest. A time less that offset is a `score`, which a change in the mix of kinds leaves as it
// is.
#pragma once

#include <array>
#include <unordered_map>

#include "detect/verdict.hpp"

namespace ringtap::detect {

struct Score {
  double value;
  double excess;  // over the median of its peers, which cancels the load
  double spread;  // of theirs, as a standard deviation; infinite while they are too few
};

class Peers {
 public:
  // Nothing for the first few of a kind. While `learns` is false, kinds keep their offsets.
  std::optional<Score> add(double seconds, std::uint64_t kind, std::int64_t time, bool learns);

 private:
  struct Kind {
    double offset = 0;
    double count = 0;
    std::int64_t last = 0;
  };

  void take(double score) noexcept;

  std::unordered_map<std::uint64_t, Kind> kinds_;
  std::array<double, 32> latest_{};  // circular
  std::uint64_t count_ = 0;
  double median_ = 0;
  double spread_ = 0;
  double usual_spread_ = 0;
};

// Whether the requests of one tag are slower than their peers: a CUSUM of their excess.
class SlowerThanPeers {
 public:
  std::optional<Verdict> add(const Score& score, std::int64_t time, double threshold) noexcept;

  // What it has gathered is not to be trusted.
  void forget() noexcept { run_ = {}; }
  Lifecycle& lifecycle() noexcept { return lifecycle_; }

 private:
  struct Run {
    double sum = 0;
    double count = 0;
    double excess = 0;
    std::int64_t since = 0;
  };

  Run run_;
  double own_ = 0;  // its usual excess
  double count_ = 0;
  double accepted_ = 0;  // a difference that has lasted, and is no news
  double told_ = 0;
  double level_ = 0;  // of its excess, while a fault is open
  Lifecycle lifecycle_;
};

// Whether they fail more: a Bernoulli CUSUM against the share of all requests.
class FailsMoreThanPeers {
 public:
  std::optional<Verdict> add(bool has_failed, double peers_share, std::int64_t time,
                             double threshold) noexcept;

  void forget() noexcept { sum_ = 0; }
  Lifecycle& lifecycle() noexcept { return lifecycle_; }

 private:
  double sum_ = 0;
  double all_ = 0;
  double failed_ = 0;
  double accepted_ = 0;
  double successes_ = 0;  // in a row
  std::int64_t since_ = 0;
  Lifecycle lifecycle_;
};

}  // namespace ringtap::detect
