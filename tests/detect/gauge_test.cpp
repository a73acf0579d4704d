// The `general` preset, on series of no known role.
#include "detect/series.hpp"

namespace ringtap::test {
namespace {

TEST(General, ARampAndAYoungSeriesAreNearlyQuiet) {
  std::size_t on_ramps = 0;
  std::size_t on_noise = 0;
  for (std::uint64_t seed = 0; seed != 50; ++seed) {
    std::vector<double> values = gaussian(1000, seed);
    on_noise += anomalies_in(values, Preset::general).size();
    for (std::size_t i = 0; i != values.size(); ++i) values[i] += static_cast<double>(i);
    on_ramps += anomalies_in(values, Preset::general).size();
  }
  EXPECT_LE(on_noise, 75);
  EXPECT_LE(on_ramps, 10);
}

TEST(General, AValueThatSticksWithinItsUsualRangeIsAShift) {
  std::vector<double> values = gaussian(6000, 1, 0, 0.01);
  for (std::size_t i = 0; i != values.size(); ++i) values[i] += i / 400 % 2 == 0 ? 0 : 1;
  std::fill(values.begin() + 5000, values.begin() + 5200, values[4999]);
  EXPECT_THAT(anomalies_in(values, Preset::general),
              Contains(AllOf(is(AnomalyKind::shift, 5000, 5199),
                             Field(&Anomaly::message, testing::HasSubstr("stuck at")))));
}

TEST(General, FindsASpikeEitherWayAndAChangeOfSpread) {
  const std::vector<double> noise = gaussian(20'000, 1, 100);
  const auto late = [](const std::vector<double>& values) {
    std::vector<Anomaly> found = anomalies_in(values, Preset::general);
    std::erase_if(found, [](const Anomaly& anomaly) { return anomaly.row < 10'000; });
    return found;
  };
  EXPECT_THAT(late(noise), IsEmpty());
  EXPECT_THAT(late(raised(noise, 15'000, 1, 12)), ElementsAre(is(AnomalyKind::spike, 15'000, 15'000)));
  EXPECT_THAT(late(raised(noise, 15'000, 1, -12)), ElementsAre(is(AnomalyKind::spike, 15'000, 15'000)));
  std::vector<double> stuck = noise;
  std::fill(stuck.begin() + 15'000, stuck.end(), 100);
  EXPECT_THAT(late(stuck), Contains(is(AnomalyKind::shift, 15'000, 15'064)));
}

TEST(General, IsQuietOnALongStretchOfNoise) {
  std::vector<double> values = gaussian(1'000'000, 1);
  EXPECT_LE(anomalies_in(values, Preset::general).size(), 25);
  for (double& value : values) value = std::exp(value);
  EXPECT_LE(anomalies_in(values, Preset::general).size(), 25);
}

TEST(General, AHundredfoldJumpIsToldAtOnceHoweverYoungTheSeries) {
  for (const std::size_t at : {2U, 5U, 12U, 20U, 40U}) {
    const Values values = gaussian(80, at, 10, 0.3);
    EXPECT_THAT(anomalies_in(scaled(values, at, for_ever, 100), "v"),
                ElementsAre(is(Severity::high, at, at)));
    EXPECT_THAT(anomalies_in(scaled(values, at, for_ever, 0.01), "v"), ElementsAre(within(at, at)));
  }
  EXPECT_THAT(anomalies_in({1, 1.1, 20, 1, 1}, "v"), IsEmpty());
  EXPECT_THAT(anomalies_in({1, 1.1, 40, 1, 1}, "v"), SizeIs(1));
}

TEST(General, ItsWarmUpIsJudgedInHindsightButNotItsStartUp) {
  const Values values = gaussian(60, 1, 10, 0.3);
  const auto found = anomalies_in(raised(values, 6, 1, 9), "v", 10);
  ASSERT_THAT(found, ElementsAre(is(AnomalyKind::spike, 6, 6)));
  EXPECT_EQ(found[0].step, 60);
  EXPECT_EQ(found[0].value, values[6] + 9);
  EXPECT_THAT(anomalies_in(raised(values, 6, 1, 4.5), "v"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(values, 10, for_ever, 2), "v"), ElementsAre(within(10, 10)));
  EXPECT_THAT(anomalies_in(scaled(values, 0, 3, 5), "v"), IsEmpty());

  const Values tight = gaussian(60, 1, 10, 0.01);
  EXPECT_THAT(anomalies_in(raised(tight, 6, 1, 1.8), "v"), IsEmpty());
  EXPECT_THAT(anomalies_in(raised(tight, 6, 1, 3.5), "v"), SizeIs(1));
}

TEST(General, AChangeMustMatter) {
  const Values constant(2000, 5941);
  EXPECT_THAT(anomalies_in(raised(constant, 1500, for_ever, 1), "v"), IsEmpty());
  EXPECT_THAT(anomalies_in(raised(constant, 1500, for_ever, 40), "v"), IsEmpty());
  EXPECT_THAT(anomalies_in(raised(constant, 1500, for_ever, 90), "v"),
              ElementsAre(is(Severity::medium, 1500, 1500)));
  EXPECT_THAT(anomalies_in(raised(Values(200, 27), 70, for_ever, 1), "v"), IsEmpty());
  EXPECT_THAT(anomalies_in(raised(Values(200, 27), 140, for_ever, 1), "v"), SizeIs(1));
  for (std::uint64_t seed = 0; seed != 20; ++seed)
    EXPECT_THAT(anomalies_in(gaussian(3000, seed, 100, 2), "v"), IsEmpty()) << seed;
}

TEST(General, ACounterIsKnownByItsDataAndGoodNewsIsNoAlarm) {
  const Values counter = made(3000, [](double i) { return 100 + std::floor(i / 10) + (i >= 65 ? 500 : 0); });
  EXPECT_THAT(anomalies_in(counter, "rows_written"), IsEmpty());
  const Values steps = made(300, [](double i) { return 100 + std::floor(i / 20) + (i >= 55 ? 500 : 0); });
  EXPECT_THAT(anomalies_in(steps, "rows_written"), SizeIs(1));  // three rises make no counter

  const Values values = gaussian(400, 1, 50, 1);
  EXPECT_THAT(anomalies_in(raised(values, 300, 20, -45), "errors"), IsEmpty());
  EXPECT_THAT(anomalies_in(raised(values, 300, 20, 45), "errors"), ElementsAre(within(300, 300)));
  EXPECT_THAT(anomalies_in(raised(values, 300, 20, 45), "cache_hit_rate"), IsEmpty());
  EXPECT_THAT(anomalies_in(raised(values, 300, 20, -45), "cache_hit_rate"), ElementsAre(within(300, 300)));
}

TEST(General, ASlowCreepFarFromWhereItWasIsToldOnceAndMildly) {
  const auto creeping = [](double by, double swing = 0.03) {
    return made(30'000, [=](double i) {
      return (100 + by * std::clamp((i - 15'000) / 10'000, 0.0, 1.0)) * (1 + swing * std::sin(i));
    });
  };
  EXPECT_THAT(anomalies_in(creeping(60), "errors"),
              ElementsAre(AllOf(is(Severity::low, 15'000, 25'000), says("has crept up"))));
  EXPECT_THAT(anomalies_in(creeping(15), "errors"), IsEmpty());
  EXPECT_THAT(anomalies_in(creeping(70, 0.12), "errors"), IsEmpty());
  EXPECT_THAT(anomalies_in(creeping(110, 0.12), "errors"), ElementsAre(says("has crept up")));
}

}  // namespace
}  // namespace ringtap::test
