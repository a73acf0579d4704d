// Whether more requests end badly than usual: two Bernoulli CUSUMs, for a modest rise and for a gross one.
#pragma once

#include <array>

#include "detect/verdict.hpp"

namespace ringtap::detect {

// What an outcome adds to the evidence that the odds of a bad one are `growth` times those of `share`.
struct OddsTest {
  OddsTest(double share, double growth) noexcept;

  double good;
  double bad;
};

class ShareWatch {
 public:
  struct Settings {
    double assumed;       // the share that is taken as usual until there is a past
    double least_share;   // that matters
    double least_count;   // fewer are one client's bad moment
    double medium_share;  // its odds are a harm of 1
  };

  ShareWatch(const Settings& settings, double threshold) noexcept;

  void add(bool is_bad, std::int64_t time) noexcept;
  std::optional<Verdict> close_second(std::int64_t time) noexcept;

  bool is_open() const noexcept { return lifecycle_.is_open(); }
  double usual() const noexcept;

 private:
  struct Tally {
    double all = 0;
    double bad = 0;
    std::int64_t since = 0;

    void add(const Tally& more) noexcept;
    double share() const noexcept { return bad / all; }
  };

  struct Cusum {
    OddsTest test;
    double sum = 0;
    Tally run{};  // since it was 0
  };

  std::optional<Verdict> watch(std::int64_t time) noexcept;
  std::optional<Verdict> follow(std::int64_t time) noexcept;
  std::optional<Verdict> tell(const Tally& tally) noexcept;
  void start_again() noexcept;

  Settings settings_;
  double limit_;
  std::array<Cusum, 2> cusums_;
  Tally past_;
  Tally unjudged_;     // not yet in the past; while a fault is open, since it was last looked at
  Tally fault_;        // the open one, fading
  double recent_ = 0;  // requests of about the last ten seconds
  double told_share_ = 0;
  Lifecycle lifecycle_;
};

}  // namespace ringtap::detect
