// Comparing ranks: simulated jobs whose collectives make all steps equally long.
#include <random>

#include "explain/explain.hpp"
#include "explain/rank_incidents.hpp"
#include "job/stragglers.hpp"
#include "support/support.hpp"

namespace ringtap::job {
namespace {

using explain::find_incidents;
using explain::RankAnomaly;

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

struct Job {
  std::size_t ranks = 4;
  int steps = 300;
  std::function<double(std::size_t rank, int step)> delay;  // in milliseconds, beside 10 of work
  const char* work_scope = "forward";
  const char* wait_scope = "all_reduce";
  bool is_on_device = false;  // then the wait is emitted as soon as it is queued
};

// Each rank's clock is an hour from the next one's.
std::vector<Anomaly> stragglers_of(const Job& job) {
  Stragglers stragglers;
  std::vector<test::Replay> ranks(job.ranks);
  for (std::size_t rank = 0; rank != job.ranks; ++rank)
    ranks[rank].pipeline().dispatcher().attach(
        {"", Stragglers::events(), stragglers.handler_for({std::to_string(rank), "node"})});
  std::mt19937_64 random{1};
  std::lognormal_distribution noise{0.0, 0.2};
  double now = 1000;
  for (int step = 0; step != job.steps; ++step) {
    std::vector<double> work(job.ranks);
    for (std::size_t rank = 0; rank != job.ranks; ++rank)
      work[rank] = 10 * noise(random) + job.delay(rank, step);
    const double length = std::ranges::max(work) + 1;
    for (std::size_t rank = 0; rank != job.ranks; ++rank) {
      const auto at = [&](double offset) {
        return std::llround((now + offset + 3.6e6 * static_cast<double>(rank)) * 1e6);
      };
      const auto scope = [&](const char* name, double start, double end) {
        if (name == nullptr) return;
        const Series series = detail::Codec<Series>::from_id(ranks[rank].catalogue().add_series(name));
        ranks[rank].emit(user::Scope{series, std::chrono::nanoseconds{at(end) - at(start)}}, at(end));
      };
      scope(job.work_scope, 0, work[rank]);
      const double early = job.is_on_device ? length - work[rank] : 0;
      scope(job.wait_scope, work[rank] - early, length - early);
      scope("train_step", 0, length);
      ranks[rank].emit(training::Step{.step = step}, at(length));
    }
    now += length;
  }
  return stragglers.find();
}

std::vector<std::string> slow_ranks(const Job& job) {
  std::vector<std::string> ranks;
  for (const Anomaly& anomaly : stragglers_of(job)) ranks.push_back(anomaly.labels.at("rank"));
  return ranks;
}

double second_is_slow(std::size_t rank, int /*step*/) { return rank == 1 ? 8 : 0; }

TEST(Stragglers, ASlowRankIsNamedWithWhenAndWhere) {
  const auto found = stragglers_of(
      {.steps = 2000, .delay = [](std::size_t rank, int step) { return rank == 1 && step >= 1500 ? 8 : 0; }});
  ASSERT_EQ(found.size(), 1);
  EXPECT_THAT(found[0].message,
              testing::AllOf(StartsWith("Rank 1 is slower"), HasSubstr("most in \"forward\"")));
  EXPECT_NEAR(static_cast<double>(found[0].step.value_or(0)), 1500, 16);
  EXPECT_NEAR(found[0].value, 0.018, 0.001);
}

TEST(Stragglers, TheTimeOutsideCollectivesNeedsNoScopeAndNoMajority) {
  EXPECT_THAT(slow_ranks({.ranks = 2, .delay = second_is_slow, .work_scope = nullptr}), ElementsAre("1"));
  EXPECT_THAT(slow_ranks({.ranks = 2, .delay = second_is_slow, .wait_scope = "backward"}), ElementsAre("1"));
  EXPECT_THAT(slow_ranks({.delay = [](std::size_t rank, int) { return rank >= 2 ? 8 : 0; }}),
              ElementsAre("2", "3"));
}

TEST(Stragglers, AWaitThatADeviceTimedCountsWhole) {
  const auto delay = [](std::size_t rank, int) { return rank == 1 ? 60 : 0; };
  const auto found = stragglers_of({.ranks = 2, .delay = delay, .is_on_device = true});
  ASSERT_EQ(found.size(), 1);
  EXPECT_THAT(found[0].message, StartsWith("Rank 1 is slower"));
}

TEST(Stragglers, WithNoCollectiveMarkedARankThatWaitsIsNotAccused) {
  EXPECT_THAT(slow_ranks({.delay = second_is_slow, .wait_scope = "exchange"}), ElementsAre("1"));
  EXPECT_THAT(slow_ranks({.ranks = 2, .delay = second_is_slow, .wait_scope = "exchange"}), IsEmpty());
}

TEST(Stragglers, NoiseCheckpointsAndASlowdownOfAllAreNone) {
  EXPECT_THAT(slow_ranks({.ranks = 16, .steps = 120, .delay = [](std::size_t, int) { return 0; }}),
              IsEmpty());
  EXPECT_THAT(slow_ranks({.delay = [](std::size_t, int step) { return step > 100 ? 20 : 0; }}), IsEmpty());
  EXPECT_THAT(slow_ranks({.steps = 3000,
                          .delay = [](std::size_t rank,
                                      int step) { return rank == 0 && step % 200 == 0 ? 900 : 0; }}),
              IsEmpty());
}

struct Spike {
  int rank;
  std::int64_t step;
  const char* attempt = "";
};

std::vector<Anomaly> with_incidents(const std::vector<Spike>& spikes, int ranks) {
  std::vector<SeriesSummary> series(static_cast<std::size_t>(ranks));
  for (int rank = 0; SeriesSummary & each : series) {
    each.name = "loss";
    each.labels = {{"rank", std::to_string(rank++)}};
  }
  std::vector<Anomaly> anomalies(spikes.size());
  std::vector<RankAnomaly> of_ranks;
  for (auto anomaly = anomalies.begin(); const Spike& spike : spikes) {
    anomaly->series = "loss";
    anomaly->labels = {{"rank", std::to_string(spike.rank)}};
    anomaly->step = spike.step;
    of_ranks.push_back({&*anomaly++, spike.attempt});
  }
  find_incidents(of_ranks, series);
  return anomalies;
}

auto says(const char* words) { return testing::Field(&Anomaly::message, words); }

TEST(Incidents, OneRankSomeAndAllAreToldApartAndEachIsListedOnce) {
  Snapshot snapshot;
  snapshot.anomalies = with_incidents({{2, 100}, {1, 201}, {0, 200}, {2, 200}, {0, 300}, {1, 300}}, 3);
  EXPECT_THAT(snapshot.anomalies,
              ElementsAre(says("On rank 2 alone, of 3 ranks, "), says("On rank 1, as on all 3 ranks, "),
                          says("On rank 0, as on all 3 ranks, "), says("On rank 2, as on all 3 ranks, "),
                          says("On rank 0, as on 2 of 3 ranks, "), says("On rank 1, as on 2 of 3 ranks, ")));
  EXPECT_THAT(to_string(snapshot), StartsWith("3 anomalies"));
}

TEST(Incidents, TheSameStepAfterARestartOrARollbackIsAnother) {
  const auto alone = testing::Each(testing::Field(&Anomaly::message, HasSubstr("alone")));
  EXPECT_THAT(with_incidents({{0, 100, "first"}, {1, 100, "second"}}, 2), alone);
  EXPECT_THAT(with_incidents({{0, 100}, {0, 100}}, 2), alone);
}

TEST(Incidents, ASeriesOfOneRankSaysNothingOfTheOthers) {
  EXPECT_THAT(with_incidents({{0, 100}}, 1), ElementsAre(says("On rank 0, ")));
}

TEST(Stragglers, AHostThatIsSlowUnderTwoRanksInTurnIsNamedOnce) {
  Stragglers stragglers;
  for (int start = 0; start != 2; ++start) {
    for (int host = 0; host != 4; ++host) {
      test::Replay process;
      const Worker worker{std::to_string((host + start) % 4), "node" + std::to_string(host)};
      process.pipeline().dispatcher().attach({"", Stragglers::events(), stragglers.handler_for(worker)});
      const Series wait = detail::Codec<Series>::from_id(process.catalogue().add_series("all_reduce"));
      for (int step = 200 * start; step != 200 * (start + 1); ++step) {
        const std::int64_t time = (step + 1) * test::second;
        process.emit(user::Scope{wait, std::chrono::milliseconds{host == 2 ? 10 : 600}}, time);
        process.emit(training::Step{.step = step}, time);
      }
    }
  }
  EXPECT_THAT(stragglers.find(),
              ElementsAre(testing::Field(
                  &Anomaly::message,
                  testing::AllOf(StartsWith("Rank 2"), HasSubstr("as rank 3"), HasSubstr("node2")))));
}

}  // namespace
}  // namespace ringtap::job
