// The `latency` preset, on durations and on gradient norms.
#include <cmath>
#include <random>

#include "support/support.hpp"

namespace ringtap {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Lt;

auto is(std::uint64_t first_row, std::uint64_t rows, const char* words) {
  return AllOf(Field("row", &Anomaly::row, AllOf(Ge(first_row), Lt(first_row + rows))),
               Field("message", &Anomaly::message, HasSubstr(words)));
}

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
  test::Replay replay_;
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

TEST(Latency, SpeedingUpIsALowAlarmExceptWhileWarmingUp) {
  EXPECT_THAT(Latencies{1}.add(200, 3).add(5000).add(2000, 0.5).anomalies(),
              ElementsAre(AllOf(is(5200, 100, "sped up"), Field(&Anomaly::severity, Severity::low))));
}

TEST(Latency, ATightSeriesShowsATenthAndNotATwentieth) {
  EXPECT_THAT(
      Latencies{1}.add(2000, 1, 0, 0.001).add(2000, 1.05, 0, 0.001).add(500, 1.16, 0, 0.001).anomalies(),
      ElementsAre(is(4000, 300, "has slowed")));
}

TEST(Latency, WanderThatIsUsualIsLearned) {
  test::Replay replay;
  double wander = 0;
  for (const double noise : test::gaussian(100'000, 1, 0, 0.13))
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

struct Request {
  Duration duration{};
  Int tokens{};

  static constexpr auto schema() {
    return describe("test.request", field::measurement<&Request::duration>("duration"),
                    field::measurement<&Request::tokens>("tokens", "tokens", Preset::none));
  }
};

TEST(Latency, WhereTokensAreKnownLongerRequestsAreNoSlowdown) {
  test::Replay replay;
  const std::vector<double> noise = test::gaussian(6000, 1, 1, 0.05);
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
}  // namespace ringtap
