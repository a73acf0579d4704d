// The live delay and the budget, in simulations on virtual time through a real Monitor.
#include <iostream>
#include <random>
#include <thread>

#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

class Hedging : public testing::Test {
 protected:
  // A 10 ms median, and 1% of attempts stalled for one to three seconds.
  Seconds attempt(double slowdown) {
    const Seconds stall = std::bernoulli_distribution{0.01}(random_)
                              ? 1s * std::uniform_real_distribution{1.0, 3.0}(random_)
                              : 0s;
    return slowdown * 10ms * std::lognormal_distribution{0.0, 0.3}(random_) + stall;
  }

  // The flush stands for the consumer's nap, and makes the result the same on every run.
  HedgingSummary simulate(Hedger& hedger, const char* experiment, int requests, bool hedges,
                          double slowdown = 1) {
    const ExperimentScope scope{experiment};
    for (int request = 0; request != requests;) {
      const Seconds delay = hedger.delay();
      for (const int end = request + 100; request != end; ++request) {
        hedger.begin();
        const Seconds primary = attempt(slowdown);
        const Seconds backup =
            hedges && primary > delay && hedger.try_hedge() ? delay + attempt(slowdown) : primary;
        hedger.finish(backup < primary ? 1 : 0, std::min(primary, backup));
      }
      monitor_.flush(1min);
    }
    return monitor_.snapshot("").hedging.back();
  }

  Monitor monitor_{Options{.overflow = Overflow::block}};
  std::mt19937_64 random_{1};
};

TEST_F(Hedging, AtP98CutsTheTail24TimesForAFortiethMoreLoad) {
  Hedger hedger{monitor_, "tail", {.quantile = 0.98}};
  const HedgingSummary hedged = simulate(hedger, "hedged", 100'000, true);
  const HedgingSummary waiting = simulate(hedger, "waiting", 100'000, false);
  std::cout << "p99.9: " << waiting.latency.p999 << " s, then " << hedged.latency.p999 << " s, for "
            << hedged.extra_load << " more load\n";
  EXPECT_GE(waiting.latency.p999 / hedged.latency.p999, 24);
  EXPECT_LE(hedged.extra_load, 0.025);
  EXPECT_GE(hedged.extra_load, 0.015);
}

TEST_F(Hedging, WhenAllReplicasSlowDownTheLoadKeepsToTheBudgetAndTheDelayFollows) {
  Hedger fixed{monitor_, "fixed", {.quantile = std::nullopt, .delay = 20ms}};
  EXPECT_THAT(simulate(fixed, "slow", 5000, true, 10).extra_load,
              testing::AllOf(testing::Gt(0.099), testing::Le(0.1)));
  EXPECT_EQ(fixed.delay(), 20ms);

  Hedger learning{monitor_, "learning"};
  simulate(learning, "calm", 5000, true);
  const Seconds calm = learning.delay();
  EXPECT_LE(simulate(learning, "slow", 5000, true, 10).extra_load, 0.1);
  EXPECT_NEAR(learning.delay() / calm, 10, 1);
}

TEST_F(Hedging, TheDelayIsTheQuantileOfTheLastThousandOfItsOwnStrategy) {
  Hedger hedger{monitor_, "own"};
  const Hedger other{monitor_, "other"};
  const auto delay_after = [&](int first, int last) {
    for (int i = first; i <= last; ++i) {
      hedger.finish(i % 2, 1ms * i);
      other.finish(0, 1h);
    }
    monitor_.flush();
    return hedger.delay();
  };
  EXPECT_EQ(delay_after(1, 9), 100ms);
  EXPECT_EQ(delay_after(10, 20), 19ms);
  EXPECT_EQ(delay_after(21, 1600), 1550ms);
  EXPECT_THROW((Hedger{monitor_, "bad", {.quantile = 95}}), std::invalid_argument);
}

TEST_F(Hedging, ThreadsNeverOverspendTheBudget) {
  Hedger hedger{monitor_, "shared", {.budget = 0.25}};
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread{[&] {
        for (int request = 0; request != 10'000; ++request) {
          hedger.begin();
          hedger.try_hedge();
        }
      }};
    }
  }
  EXPECT_EQ(monitor_.snapshot().hedging.at(0).attempts, 50'000);
}

}  // namespace
}  // namespace ringtap
