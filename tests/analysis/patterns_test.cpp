// Each type of pattern, what is none, and their ranking.
#include "analysis/patterns.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "support/support.hpp"

namespace ringtap::analysis {
namespace {

using test::gaussian;
using test::Replay;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

std::vector<Pattern> of_type(PatternType type, std::vector<Pattern> patterns) {
  std::erase_if(patterns, [&](const Pattern& pattern) { return pattern.type != type; });
  return patterns;
}

TEST(Patterns, WhiteNoiseHasNoTrendPeriodOrCorrelation) {
  for (const std::size_t length : {20U, 100U, 1000U}) {
    Replay replay;
    for (std::uint64_t seed = 0; seed != 60; ++seed)
      replay.values(std::to_string(seed), gaussian(length, seed));
    EXPECT_THAT(replay.snapshot().patterns, testing::Each(Field(&Pattern::type, PatternType::anomaly)))
        << length;
  }
}

TEST(Patterns, WalksAndCurvesThatOnlyLookAlikeHaveNoPeriodOrCorrelation) {
  Replay replay;
  for (std::uint64_t seed = 0; seed != 20; ++seed) {
    std::vector<double> walk = gaussian(1000, seed);
    std::partial_sum(walk.begin(), walk.end(), walk.begin());
    replay.values("walk " + std::to_string(seed), walk);
    replay.values("loss " + std::to_string(seed), test::loss_curve(1000, 100 + seed));
  }
  EXPECT_THAT(of_type(PatternType::periodic, replay.snapshot().patterns), IsEmpty());
  EXPECT_THAT(of_type(PatternType::correlation, replay.snapshot().patterns), IsEmpty());
}

TEST(Patterns, APeriodIsFoundUnderATrendNoiseAndAFreakValueInAnyUnit) {
  for (const std::size_t period : {2U, 7U, 50U, 190U}) {
    for (const bool is_pulse : {false, true}) {
      std::vector<double> values = gaussian(1000, period, 0, 0.1);
      for (std::size_t i = 0; i != values.size(); ++i) {
        const double phase = static_cast<double>(i % period) / static_cast<double>(period);
        values[i] += static_cast<double>(i) / 200 +
                     (is_pulse ? (phase == 0 ? 20 : 0) : std::cos(2 * std::numbers::pi * phase));
        values[i] *= is_pulse ? 1e-9 : 1e9;
      }
      values[333] = 1e30;
      Replay replay;
      replay.values("v", values);
      const std::vector<Pattern> found = of_type(PatternType::periodic, replay.snapshot().patterns);
      ASSERT_EQ(found.size(), 1) << period << is_pulse;
      EXPECT_NEAR(found[0].period.value(), static_cast<double>(period), 0.02 * static_cast<double>(period));
    }
  }
}

TEST(Patterns, CorrelationIsMeasuredOnSharedStepsOnceTrendsAreOut) {
  Replay replay;
  const std::vector<double> cause = gaussian(900, 1);
  const std::vector<double> noise = gaussian(900, 2, 0, 0.75);
  for (std::size_t step = 0; step != cause.size(); ++step) {
    const auto trend = static_cast<double>(step);
    replay.value("cause", cause[step] + trend, step);
    if (step % 3 == 0) replay.value("effect", noise[step] - cause[step] + trend, step);
    replay.value("elsewhere", cause[step], step + 5000);
  }
  const std::vector<Pattern> found = of_type(PatternType::correlation, replay.snapshot().patterns);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(std::tie(found[0].series, found[0].other, found[0].direction),
            std::tuple("cause", "effect", Direction::decreasing));
  EXPECT_NEAR(found[0].magnitude, 0.8, 0.06);
}

TEST(Patterns, TheirSearchIsBoundedHoweverManySeriesThereAre) {
  Replay replay;
  std::vector<double> wave(64);
  for (std::size_t i = 0; i != wave.size(); ++i) wave[i] = static_cast<double>(i % 4);
  for (int series = 0; series != 400; ++series) replay.values("s" + std::to_string(series), wave);
  const std::vector<Pattern> patterns = replay.snapshot().patterns;
  EXPECT_EQ(of_type(PatternType::periodic, patterns).size(), most_periodic_series);
  EXPECT_EQ(of_type(PatternType::correlation, patterns).size(), 32);
  EXPECT_EQ(replay.pipeline().snapshot("s399").finish().patterns.at(0).period, 4);
}

TEST(Patterns, RatiosAndRulesOfThumbAreRankedByWhatThereIsToGain) {
  Analyzer analyzer{Options{.rules = {{.series = "cache_fill", .ratio_limit = 0.5}}}};
  const std::vector<Pattern> found = analyzer
                                         .preview({{"gpu_utilization", 0.95},
                                                   {"memory_usage", 0.45},
                                                   {"power_consumption", 300},
                                                   {"kernel_exec_time", 0.1},
                                                   {"bandwidth_utilization", 0.4},
                                                   {"cache_fill", 0.75},
                                                   {"accuracy", 0.99}})
                                         .patterns;
  const auto is = [](const char* series, const char* hint, double confidence, double magnitude,
                     double weights) {
    return testing::AllOf(
        Field(&Pattern::series, series), Field(&Pattern::hint, hint),
        Field(&Pattern::confidence, testing::DoubleNear(confidence, 1e-12)),
        Field(&Pattern::score, testing::DoubleNear(confidence * magnitude * weights, 1e-12)));
  };
  EXPECT_THAT(found, ElementsAre(is("gpu_utilization", "memory_layout", 0.7, 0.5, 1.8 * 2.0),
                                 is("kernel_exec_time", "memory_access_pattern", 0.6, 0.25, 1.8 * 1.6),
                                 is("cache_fill", "", 0.5, 0.25, 2.0),
                                 is("gpu_utilization", "", 0.5, 0.05, 2.0 * 2.0)));
  EXPECT_TRUE(std::isfinite(
      analyzer.preview({{"kernel_exec_time", 1}, {"bandwidth_utilization", 0}}).patterns.at(0).score));
}

TEST(Patterns, AnAnomalyIsOneWhileItIsInTheWindow) {
  Replay replay{{.window = 101}};
  replay.values("v", std::vector<double>(500, 1));
  replay.value("v", 5);
  replay.values("v", std::vector<double>(100, 1));
  EXPECT_THAT(of_type(PatternType::anomaly, replay.snapshot().patterns),
              ElementsAre(Field(&Pattern::magnitude, testing::DoubleNear(100 / std::sqrt(101.0), 1e-9))));
  replay.value("v", 1);
  EXPECT_THAT(replay.snapshot().patterns, IsEmpty());
}

TEST(Trend, HasADirectionAMagnitudeWithoutAUnitAndARank) {
  Replay replay;
  const std::vector<double> noise = gaussian(1000, 1);
  for (std::size_t i = 0; i != noise.size(); ++i) {
    const auto x = static_cast<double>(i);
    replay.value("slow_rise", 1e-9 * (1000 + x / 10));
    replay.value("steep_fall", 2000 - x + noise[i]);
    replay.value("steady", 100 + noise[i]);
    replay.value("jumpy", noise[i]);
    replay.value("epoch", x);
  }
  const Snapshot snapshot = replay.snapshot();
  const std::vector<Pattern> trends = of_type(PatternType::trend, snapshot.patterns);
  ASSERT_EQ(trends.size(), 2);
  EXPECT_EQ(trends[0].series, "steep_fall");
  EXPECT_EQ(trends[0].direction, Direction::decreasing);
  const Pattern& rise = trends[1];
  EXPECT_EQ(rise.direction, Direction::increasing);
  EXPECT_NEAR(rise.magnitude, 99.9 / 1049.95, 1e-9);
  EXPECT_NEAR(rise.confidence, 1, 1e-9);
  EXPECT_NEAR(rise.score, 1.5 * rise.magnitude, 1e-9);
  EXPECT_EQ(snapshot.find("steady")->direction, Direction::stable);
  EXPECT_EQ(snapshot.find("jumpy")->direction, Direction::volatile_);
}

TEST(Trend, AFewPointsOfNoiseAreOneOnlyAsOftenAsChanceAllows) {
  EXPECT_TRUE(find_trend(std::array{1.0, 2.0, 3.0}, simd::kernels()));
  EXPECT_FALSE(find_trend(std::array{1.0, 2.0}, simd::kernels()));
  EXPECT_FALSE(find_trend(std::array{1.0, 2.5, 3.0}, simd::kernels()));
  constexpr std::size_t trials = 20'000;
  for (std::size_t points = 3; points <= 12; ++points) {
    const std::vector<double> noise = gaussian(trials * points, points);
    int trends = 0;
    for (std::size_t trial = 0; trial != trials; ++trial) {
      trends += find_trend(std::span{noise}.subspan(trial * points, points), simd::kernels()) ? 1 : 0;
    }
    EXPECT_NEAR(trends, 200, 50) << points << " points";  // p = 0.01, give or take 3.5 sigma
  }
}

}  // namespace
}  // namespace ringtap::analysis
