// Memory that climbs.
#include "detect/series.hpp"

namespace ringtap::test {
namespace {

Values climb(std::size_t count, double from, double to, double noise = 0.002) {
  return noisy(made(count, [=](double i) { return from + (to - from) * i / static_cast<double>(count); }),
               noise);
}

TEST(Memory, ALeakIsToldWellBeforeItsLimitAndAgainAsThatNears) {
  for (const std::size_t count : {1000U, 100'000U}) {
    const auto at = [&](double use) {
      return static_cast<std::uint64_t>((use - 0.3) / 0.66 * static_cast<double>(count));
    };
    EXPECT_THAT(anomalies_in(climb(count, 0.3, 0.96), "memory_usage"),
                ElementsAre(AllOf(is(Severity::medium, at(0.59), at(0.65)), says("reaches 1 in")),
                            is(Severity::high, at(0.89), at(0.94))));
  }
  EXPECT_THAT(anomalies_in(climb(1000, 30, 80), "mem_percent"), ElementsAre(says("reaches 100 in")));
}

TEST(Memory, AFastLeakLateInALongRunIsToldInTime) {
  Values values = climb(50'000, 0.5, 0.5);
  std::ranges::copy(climb(1000, 0.5, 0.85), std::back_inserter(values));
  EXPECT_THAT(anomalies_in(values, "memory_usage"), ElementsAre(within(50'250, 50'450)));
}

TEST(Memory, ASlowSeriesIsJudgedWithinTensOfPointsAndAGrossJumpAtOnce) {
  EXPECT_THAT(anomalies_in(climb(40, 0.4, 0.8), "memory_usage", 500), ElementsAre(within(23, 25)));
  EXPECT_THAT(anomalies_in(climb(40, 0.4, 0.98), "memory_usage"), ElementsAre(is(Severity::high, 34, 36)));
  EXPECT_THAT(anomalies_in(scaled(climb(40, 500, 500), 20, for_ever, 100), "rss_mb"),
              ElementsAre(within(20, 20)));
}

TEST(Memory, ALimitThatIsManyClimbsAwayIsNoAlarmYet) {
  EXPECT_THAT(anomalies_in(climb(100, 0.6, 0.65, 0), "memory_usage"), IsEmpty());
  EXPECT_THAT(anomalies_in(climb(100, 0.6, 0.7, 0), "memory_usage"), SizeIs(1));
}

TEST(Memory, JumpsACacheThatFillsAndLoadingAModelAreQuiet) {
  EXPECT_THAT(anomalies_in(climb(20'000, 0.95, 0.95, 0.01), "memory_usage"), IsEmpty());
  EXPECT_THAT(
      anomalies_in(raised(raised(Values(3000, 0.3), 100, for_ever, 0.2), 700, for_ever, 0.4), "memory_usage"),
      IsEmpty());
  EXPECT_THAT(
      anomalies_in(made(3000, [](double i) { return 0.85 - 0.7 * std::exp(-i / 300); }), "memory_usage"),
      IsEmpty());
  EXPECT_THAT(
      anomalies_in(made(3000, [](double i) { return 0.1 + 0.02 * std::min(i, 36.0); }), "memory_usage"),
      IsEmpty());
  EXPECT_THAT(
      anomalies_in(made(30'000, [](double i) { return 0.4 + std::fmod(i, 500) / 1250; }), "memory_usage"),
      SizeIs(Le(1)));
}

TEST(Memory, WithNoKnownLimitGrowthIsToldMildlyAndAUsersLimitIsOne) {
  EXPECT_THAT(anomalies_in(climb(1000, 2000, 15'000, 1e-4), "rss_mb"),
              ElementsAre(is(Severity::low, 47, 80), is(Severity::medium, 80, 1000)));
  EXPECT_THAT(anomalies_in(climb(1000, 2000, 2500, 1e-4), "rss_mb"), IsEmpty());
  EXPECT_THAT(anomalies_in(climb(1000, 2000, 3400, 1e-4), "rss_mb"), SizeIs(1));

  Replay replay{{.limits = {{.series = "rss_mb", .above = 3000}}}};
  replay.values("rss_mb", climb(1000, 2000, 2500, 1e-4));
  EXPECT_THAT(replay.snapshot().anomalies, ElementsAre(says("reaches 3000 in")));
}

}  // namespace
}  // namespace ringtap::test
