// Latencies, durations and throughputs.
#include "detect/series.hpp"

namespace ringtap::test {
namespace {

auto is(std::uint64_t first_row, std::uint64_t rows, const char* words) {
  return AllOf(within(first_row, first_row + rows - 1), says(words));
}
using test::is;

class Latencies {
 public:
  explicit Latencies(std::uint64_t seed, const char* name = "latency") : name_{name}, random_{seed} {}

  Latencies& add(std::size_t count, double factor = 1, double stalls = 0.01, double sigma = 0.3) {
    std::lognormal_distribution usual{1.6, sigma};
    for (std::size_t i = 0; i != count; ++i) {
      const bool stalled = std::bernoulli_distribution{stalls}(random_);
      replay_.value(name_, factor * (stalled ? std::uniform_real_distribution{200.0, 1000.0}(random_)
                                             : usual(random_)));
    }
    return *this;
  }

  std::vector<Anomaly> anomalies() { return replay_.snapshot().anomalies; }

 private:
  const char* name_;
  std::mt19937_64 random_;
  Replay replay_;
};

TEST(Latency, AMillionWithStallsRaiseOneAlarmAtMost) {
  EXPECT_LE(Latencies{1}.add(1'000'000).anomalies().size(), 1);
}

TEST(Latency, ASlowdownOfAFifthIsOneShiftWithin300Samples) {
  for (std::uint64_t seed = 0; seed != 30; ++seed) {
    EXPECT_THAT(Latencies{seed}.add(3000).add(5000, 1.2).anomalies(),
                ElementsAre(AllOf(is(3000, 300, "has slowed"), Field(&Anomaly::kind, AnomalyKind::shift))))
        << seed;
  }
}

TEST(Latency, RecoveringIsNoSecondIncidentButGettingWorseIs) {
  EXPECT_THAT(Latencies{1}.add(3000).add(500, 10).add(5000).anomalies(),
              ElementsAre(AllOf(is(3000, 30, "has slowed"), Field(&Anomaly::severity, Severity::critical))));
  EXPECT_THAT(Latencies{1}.add(3000).add(500, 1.5).add(500, 6).anomalies(),
              ElementsAre(is(3000, 100, "has slowed"), is(3500, 100, "has slowed")));
}

TEST(Latency, GoingBackAndForthBetweenTwoSpeedsIsToldOnceButEachLargeRiseIs) {
  Latencies latencies{1};
  for (int round = 0; round != 4; ++round) latencies.add(3000, 1, 0, 0.05).add(3000, 1.25, 0, 0.05);
  for (int round = 0; round != 2; ++round) latencies.add(3000, 1, 0, 0.05).add(3000, 3, 0, 0.05);
  EXPECT_THAT(latencies.anomalies(), ElementsAre(is(3000, 100, "has slowed"), is(27'000, 100, "has slowed"),
                                                 is(33'000, 100, "has slowed")));
}

TEST(Latency, ALargeRiseIsToldWhateverSmallerOneCameJustBeforeIt) {
  for (std::size_t head_start = 0; head_start < 200; head_start += 3) {
    Latencies latencies{1};
    latencies.add(1000, 1, 0, 0.05).add(1000, 1.25, 0, 0.05).add(3000, 1, 0, 0.05);
    latencies.add(head_start, 1.2, 0, 0.05).add(500, 2.4, 0, 0.05);
    EXPECT_THAT(latencies.anomalies(),
                ElementsAre(is(1000, 100, "has slowed"), AllOf(is(5000 + head_start, 128, "has slowed"),
                                                               Field(&Anomaly::severity, Severity::high))))
        << head_start;
  }
}

TEST(Latency, MoreStallsAreALongerTailAndOneHugeOneIsNothing) {
  EXPECT_THAT(Latencies{1}.add(5000).add(1, 1e30).add(1000).add(5000, 1, 0.1).anomalies(),
              ElementsAre(is(6000, 500, "longer tail")));
}

TEST(Latency, SpeedingUpIsNoAlarmAndTheNextSlowdownIsFromTheNewLevel) {
  EXPECT_THAT(Latencies{1}.add(200, 3).add(5000).add(2000, 0.5).add(500, 0.8).anomalies(),
              ElementsAre(is(7200, 100, "has slowed")));
}

TEST(Latency, ATightSeriesShowsATenthAndNotATwentieth) {
  EXPECT_THAT(
      Latencies{1}.add(2000, 1, 0, 0.001).add(2000, 1.05, 0, 0.001).add(500, 1.16, 0, 0.001).anomalies(),
      ElementsAre(is(4000, 300, "has slowed")));
}

TEST(Latency, WanderThatIsUsualIsLearned) {
  Replay replay;
  double wander = 0;
  for (const double noise : gaussian(100'000, 1, 0, 0.13))
    replay.value("latency", std::exp(wander = 0.9 * wander + noise));
  EXPECT_LE(replay.snapshot().anomalies.size(), 4);
}

TEST(Latency, AGradientNormFollowsItsTrendAndCanExplode) {
  Latencies norms{1, "grad_norm"};
  for (int stretch = 0; stretch != 100; ++stretch) norms.add(50, 1 + 5 * std::exp(-stretch / 10.0), 0, 0.1);
  EXPECT_THAT(norms.anomalies(), IsEmpty());
  EXPECT_THAT(norms.add(3, 20, 0, 0.1).add(997, 1, 0, 0.1).add(500, 2.5, 0, 0.1).anomalies(),
              ElementsAre(is(5000, 1, "spiked"), is(6000, 100, "has grown")));
  EXPECT_THAT((Latencies{1, "grad_norm"}.add(20'000, 1, 0, 0.6).anomalies()), IsEmpty());
}

TEST(Latency, ASlowSeriesIsJudgedWithinTensOfPointsAndAHundredfoldJumpWithinThree) {
  EXPECT_THAT(Latencies{1}.add(12, 1, 0, 0.05).add(100, 2, 0, 0.05).anomalies(),
              ElementsAre(is(12, 30, "has slowed")));
  for (const std::size_t at : {2U, 5U, 30U}) {
    EXPECT_THAT(Latencies{1}.add(at, 1, 0, 0.05).add(100, 100, 0, 0.05).anomalies(),
                ElementsAre(is(Severity::critical, at + 2, at + 2)));
  }
}

TEST(Latency, SeverityFollowsTheShareOfTimeLost) {
  for (const auto& [factor, severity] : {std::pair{1.1, Severity::low},
                                         {1.15, Severity::medium},
                                         {1.45, Severity::medium},
                                         {1.55, Severity::high},
                                         {3.2, Severity::critical}}) {
    EXPECT_THAT(Latencies{1}.add(2000, 1, 0, 0.001).add(500, factor, 0, 0.001).anomalies(),
                ElementsAre(is(severity, 2000, 2300)))
        << factor;
  }
}

TEST(Latency, AnIncidentClosesOnceItHasRecoveredOrHasBecomeTheNormal) {
  const auto again_after = [](std::size_t samples, double level) {
    return Latencies{1}
        .add(2000, 1, 0, 0.05)
        .add(100, 2, 0, 0.05)
        .add(samples, level, 0, 0.05)
        .add(100, level + 1.2, 0, 0.05)
        .anomalies()
        .size();
  };
  EXPECT_EQ(again_after(380, 1), 1);
  EXPECT_EQ(again_after(700, 1), 2);
  EXPECT_EQ(again_after(1400, 2), 1);
  EXPECT_EQ(again_after(2600, 2), 2);
}

TEST(Latency, AModestRiseIsNewsAgainAfterALongTime) {
  const auto again_after = [](std::size_t samples) {
    return Latencies{1}
        .add(2000, 1, 0, 0.01)
        .add(500, 1.3, 0, 0.01)
        .add(samples, 1, 0, 0.01)
        .add(500, 1.3, 0, 0.01)
        .anomalies()
        .size();
  };
  EXPECT_EQ(again_after(15'000), 1);
  EXPECT_EQ(again_after(30'000), 2);
}

TEST(Latency, ADailyCycleIsFollowedAndToldAtMostOnceMildly) {
  constexpr double day = 8640;  // of a sample every ten seconds
  for (const double phase : {0.0, 2.0, 4.0}) {
    const Values values =
        noisy(made(3 * 8640, [=](double i) { return 1 + 0.3 * std::sin(phase + 6.283 * i / day); }), 0.05);
    EXPECT_THAT(anomalies_in(values, "latency"),
                ElementsAre(AllOf(is(Severity::low, 0, for_ever), says("has crept up"))));
  }
  const auto creeping = [](double by) {
    return noisy(made(20'000, [=](double i) { return 1 + by * i / 20'000; }), 0.1);
  };
  EXPECT_THAT(anomalies_in(creeping(0.4), "latency"), IsEmpty());
  EXPECT_THAT(anomalies_in(creeping(0.8), "latency"), ElementsAre(is(Severity::low, 10'000, 15'000)));
}

TEST(Latency, AClockIsKnownByItsData) {
  EXPECT_THAT(anomalies_in(made(3000, [](double i) { return 0.01 + i; }), "wall_time"), IsEmpty());
}

TEST(Throughput, ALastingFallIsToldAndARiseOrADipIsNot) {
  const Values values = noisy(Values(1000, 100), 0.05);
  EXPECT_THAT(anomalies_in(scaled(values, 500, for_ever, 0.7), "tokens_per_sec"),
              ElementsAre(AllOf(is(Severity::medium, 500, 540), says("its median is 70"))));
  EXPECT_THAT(anomalies_in(scaled(values, 500, for_ever, 0), "time/fps"),
              ElementsAre(AllOf(is(Severity::critical, 502, 502), says("median is 0,"))));
  EXPECT_THAT(anomalies_in(scaled(scaled(values, 500, for_ever, 3), 800, 1, 0.01), "time/fps"), IsEmpty());
}

// Steps of about `usual` seconds, of which each `period`th from `start` on takes `pause` longer.
Values stalling(double usual, std::size_t period, double pause, std::size_t start = 0) {
  Values values = noisy(Values(start + 20 * std::max<std::size_t>(period, 50), usual), 0.02);
  for (std::size_t i = start + period - 1; i < values.size(); i += period) values[i] += pause;
  return values;
}

TEST(Stalls, OneThatRecursAndTakesMuchOfTheTimeIsToldOnce) {
  EXPECT_THAT(anomalies_in(stalling(0.02, 25, 0.5), "step_time"),
              ElementsAre(AllOf(is(Severity::high, 124, 124), says("one sample in 25"))));
  EXPECT_THAT(anomalies_in(stalling(0.1, 25, 0.5, 1000), "step_time"),
              ElementsAre(is(Severity::medium, 1000, 1150)));
  EXPECT_THAT(anomalies_in(stalling(0.02, 40, 0.3), "step_time"), ElementsAre(within(199, 199)));
  EXPECT_THAT(anomalies_in(stalling(0.02, 10, 0.09), "step_time"), ElementsAre(within(109, 109)));
  EXPECT_THAT(anomalies_in(stalling(0.02, 40, 0.1), "step_time"), IsEmpty());   // a ninth of the time
  EXPECT_THAT(anomalies_in(stalling(0.02, 8, 0.045), "step_time"), IsEmpty());  // an optimiser's step
  EXPECT_THAT(anomalies_in(stalling(0.02, 25, 0.5), "latency"), IsEmpty());     // requests wait for no other
}

TEST(Stalls, ARareRegularPauseIsACheckpointUnlessItIsNewOrTakesMostOfTheTime) {
  EXPECT_THAT(anomalies_in(stalling(0.02, 500, 5), "step_time"), IsEmpty());
  EXPECT_THAT(anomalies_in(stalling(0.02, 60, 0.6), "step_time"), IsEmpty());
  EXPECT_THAT(anomalies_in(stalling(0.02, 500, 15), "step_time"), ElementsAre(says("keeps stalling")));
  EXPECT_THAT(anomalies_in(stalling(0.05, 100, 2, 2000), "step_time"), ElementsAre(within(2000, 2500)));
}

TEST(Stalls, ACheckpointMayGoByTheClockOrBeInALogOfEveryTenthStep) {
  Values by_the_clock = noisy(Values(8000, 0.2), 0.02);
  for (std::size_t i = 500; i < by_the_clock.size(); i += 495 + i % 11) by_the_clock[i] += 25;
  EXPECT_THAT(anomalies_in(by_the_clock, "step_time"), IsEmpty());
  EXPECT_THAT(anomalies_in(stalling(0.1, 25, 4), "step_time", 10), IsEmpty());
}

TEST(Stalls, ShowInAThroughputToo) {
  Values rates = stalling(0.02, 25, 0.5);
  for (double& each : rates) each = 1000 / each;
  EXPECT_THAT(anomalies_in(rates, "tok/sec"), ElementsAre(says("keeps stalling")));
}

TEST(Stalls, MuchSmallerOnesBetweenThemAreOfAnotherKind) {
  const auto with_others_of = [](double pause) {
    Values values = stalling(0.02, 200, 2);
    for (std::size_t i = 37; i < values.size(); i += 150) values[i] += pause;
    return anomalies_in(values, "step_time");
  };
  EXPECT_THAT(with_others_of(0.18), IsEmpty());
  EXPECT_THAT(with_others_of(0.35), Contains(says("keeps stalling")));
}

struct Request {
  Duration duration{};
  Int tokens{};

  static constexpr auto schema() {
    return describe("test.request", field::measurement<&Request::duration>("duration"),
                    field::measurement<&Request::tokens>("tokens", "tokens", Preset::none));
  }
};

TEST(Latency, WhereTokensAreKnownLongerRequestsAreNoSlowdown) {
  Replay replay;
  const std::vector<double> noise = gaussian(6000, 1, 1, 0.05);
  for (std::size_t i = 0; i != noise.size(); ++i) {
    const std::size_t tokens = (i < 2000 ? 10 : 500) + i % 7;
    const std::chrono::duration<double> each{(i < 4000 ? 0.02 : 0.03) * noise[i]};
    replay.emit(Request{each * tokens, tokens});
  }
  const Snapshot snapshot = replay.snapshot();
  EXPECT_THAT(snapshot.anomalies, ElementsAre(is(4000, 50, "test.request.duration_per_token has slowed")));
  EXPECT_EQ(snapshot.find("test.request.duration")->total.count, 6000);
}

}  // namespace
}  // namespace ringtap::test
