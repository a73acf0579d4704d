// Comparing a request's time with its like: with requests of its kind, and with the others of its moment.
//
// Times are taken as logarithms, so a difference is a ratio. Each kind (a class of sizes, a route) has an
// offset from the rest. A time less that offset is a `score`, which a change in the mix of kinds leaves as it
// is.
#pragma once

#include <array>
#include <span>
#include <unordered_map>

#include "detect/verdict.hpp"

namespace ringtap::detect {

inline constexpr std::size_t peer_count = 64;

struct Score {
  double value;
  double excess;  // over the median of its peers, which cancels the load
  double spread;  // of theirs, as a standard deviation

  // The scores of the `peer_count` requests just before it, in rising order. Empty while they are fewer, or
  // all are getting slower.
  std::span<const double> peers;
};

class Peers {
 public:
  // Nothing for the first few of a kind. A score lasts until the next call. While `learns` is false, kinds
  // keep their offsets.
  std::optional<Score> add(double seconds, std::uint64_t kind, std::int64_t time, bool learns);

 private:
  struct Kind {
    double offset = 0;
    double count = 0;
    std::int64_t last = 0;
  };

  void take(double score) noexcept;

  std::unordered_map<std::uint64_t, Kind> kinds_;
  std::array<double, peer_count> latest_{};  // circular
  std::array<double, peer_count> sorted_{};  // the same
  std::optional<double> newest_;             // joins them at the next call
  std::uint64_t count_ = 0;
  double median_ = 0;
  double spread_ = 0;
  double above_median_ = 0.5;  // the share of the last few
};

// Whether the requests of one tag are slower than their peers. Times have long tails and several
// modes, so the CUSUMs are of their ranks among those: by chance, each rank is as likely as any other.
class SlowerThanPeers {
 public:
  std::optional<Verdict> add(const Score& score, std::int64_t time, double threshold) noexcept;

  // What it has gathered is not to be trusted.
  void forget() noexcept { runs_ = {}; }
  Lifecycle& lifecycle() noexcept { return lifecycle_; }

 private:
  struct Run {
    double sum = 0;
    double count = 0;
    double excess = 0;
    std::int64_t since = 0;
  };

  std::optional<Verdict> follow(double excess, std::int64_t time) noexcept;

  std::array<Run, 2> runs_{};  // for a modest slowdown, and for a gross one
  double own_ = 0;             // its usual excess
  double count_ = 0;
  double accepted_ = 0;  // a difference that has lasted, and is no news
  double told_ = 0;
  double level_ = 0;  // of its excess, while a fault is open or accepted
  Lifecycle lifecycle_;
};

struct Outcomes {
  double all = 0;
  double failed = 0;
};

// Whether they fail more: a Bernoulli CUSUM against the recent share of all requests.
class FailsMoreThanPeers {
 public:
  // `totals` are of all requests before this one.
  std::optional<Verdict> add(bool has_failed, double recent_share, const Outcomes& totals, std::int64_t time,
                             double threshold) noexcept;

  Lifecycle& lifecycle() noexcept { return lifecycle_; }

 private:
  double sum_ = 0;
  Outcomes own_;  // since that was 0
  Outcomes totals_then_;
  std::int64_t since_ = 0;
  double accepted_ = 0;
  double successes_ = 0;  // in a row
  Lifecycle lifecycle_;
};

}  // namespace ringtap::detect
