// The live delay and the budget, in simulations on virtual time through a real Monitor.
#include <fstream>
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

// An hour of a real chat service's requests. Each takes 20 ms for each token that it generates, give or take.
TEST_F(Hedging, OnARealTraceABudgetOfRequestsOverspendsTokensAndOneOfCostDoesNot) {
  REQUIRE_TEST_DATA();
  std::ifstream file{test::data_folder().value_or("") / "inference/azure_2023_conv.csv"};
  std::vector<double> sizes;
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("TIMESTAMP")) sizes.push_back(std::stod(line.substr(line.rfind(',') + 1)));
  }
  const auto extra_tokens = [&](const char* strategy, bool has_costs) {
    Hedger hedger{monitor_, strategy, {.budget = 0.05}};
    std::mt19937_64 random{1};
    std::lognormal_distribution noise{0.0, 0.1};
    double all = 0;
    double extra = 0;
    Seconds delay{};
    for (std::size_t request = 0; const double tokens : sizes) {
      if (request++ % 100 == 0 && monitor_.flush(1min) == Status::ok) delay = hedger.delay();
      const Hedger::Cost cost{has_costs ? tokens : 1};
      const Seconds primary = 20ms * tokens * noise(random);
      const Seconds backup = delay + 20ms * tokens * noise(random);
      hedger.begin(cost);
      const bool is_hedged = primary > delay && hedger.try_hedge(cost);
      hedger.finish(is_hedged && backup < primary ? 1 : 0, is_hedged ? std::min(primary, backup) : primary);
      all += tokens;
      extra += is_hedged ? tokens : 0;
    }
    const HedgingSummary summary = monitor_.snapshot("").hedging.back();
    std::cout << strategy << ": " << summary.extra_load << " more requests, " << extra / all
              << " more tokens\n";
    EXPECT_DOUBLE_EQ(summary.extra_cost, has_costs ? extra / all : summary.extra_load);
    return extra / all;
  };
  EXPECT_GT(extra_tokens("requests", false), 0.1);
  EXPECT_THAT(extra_tokens("tokens", true), testing::AllOf(testing::Gt(0.045), testing::Le(0.05)));
}

TEST_F(Hedging, CreditIsBoundedAndACostThatIsNoAmountNeitherEarnsNorBuys) {
  Hedger hedger{monitor_, "costs", {.budget = 0.5}};
  for (int request = 0; request != 1000; ++request) hedger.begin({100});
  for (const double bad : {-1.0, std::numeric_limits<double>::infinity(), std::nan("")}) {
    hedger.begin({bad});
    EXPECT_FALSE(hedger.try_hedge(Hedger::Cost{bad}));
  }
  EXPECT_FALSE(hedger.try_hedge(Hedger::Cost{3201}));
  EXPECT_TRUE(hedger.try_hedge(Hedger::Cost{3200}));
  EXPECT_FALSE(hedger.try_hedge());
  EXPECT_TRUE(std::isfinite(monitor_.snapshot().hedging.at(0).extra_cost));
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
