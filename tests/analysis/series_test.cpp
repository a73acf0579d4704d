// Statistics, quantiles, non-finite values and the bounds on series.
#include <cmath>
#include <random>

#include <rapidcheck.h>

#include "core/diagnostics.hpp"
#include "support/support.hpp"

namespace ringtap::analysis {
namespace {

using test::gaussian;
using test::Replay;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

// From nanoseconds to hours, of either sign, with some zeros.
std::vector<double> wide_values(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random{seed};
  const std::uint64_t negative_in_ten = seed % 11;
  std::vector<double> values(count);
  for (double& value : values) {
    value = random() % 20 == 0 ? 0 : std::pow(10, std::uniform_real_distribution{-9.0, 4.0}(random));
    if (random() % 10 < negative_in_ten) value = -value;
  }
  return values;
}

Sketch sketch_of(std::span<const double> values) {
  Sketch sketch;
  sketch.add(values, simd::kernels());
  return sketch;
}

TEST(Sketch, EveryRankIsWithinOnePercentAndMergingEqualsTheUnion) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::vector<double> values = wide_values(*rc::gen::inRange<std::size_t>(1, 400), seed);
    const auto cut = *rc::gen::inRange<std::size_t>(0, values.size() + 1);
    const Sketch whole = sketch_of(values);
    Sketch merged = sketch_of(std::span{values}.first(cut));
    merged.merge(sketch_of(std::span{values}.subspan(cut)));
    RC_ASSERT(merged.count() == values.size());

    std::sort(values.begin(), values.end());
    for (std::size_t rank = 1; rank <= values.size(); ++rank) {
      RC_ASSERT(std::abs(whole.value_at(rank) - values[rank - 1]) <= 0.0055 * std::abs(values[rank - 1]));
      RC_ASSERT(merged.value_at(rank) == whole.value_at(rank));
    }
  }));
}

TEST(Sketch, KnowingTheRangeChangesNoBucket) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random{seed};
    const auto octaves = 1 + random() % 10;
    const int least = static_cast<int>(random() % 40) - 20;
    Sketch told;
    Sketch untold;
    for (int batch = 0; batch != 4; ++batch) {
      std::vector<double> values(100);
      for (double& value : values) {  // many at the very edges of their octaves
        const double mantissa = std::array{1.0, 1 + 1e-15, 2 - 1e-15, 1.37}[random() % 4];
        value = std::ldexp(mantissa, least + static_cast<int>(random() % octaves));
      }
      told.add(values, simd::kernels(), {std::ranges::min(values), std::ranges::max(values)});
      untold.add(values, simd::kernels());
    }
    for (std::uint64_t rank = 1; rank <= untold.count(); ++rank)
      RC_ASSERT(told.value_at(rank) == untold.value_at(rank));
  }));
}

TEST(Sketch, PastItsCapTheSmallestMagnitudesCountAsZero) {
  std::vector<double> values;
  for (int octave = -500; octave != 500; ++octave) values.push_back(std::ldexp(1.5, octave));
  std::vector<double> shuffled = values;
  std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937_64{1});
  const Sketch sketch = sketch_of(shuffled);
  for (std::size_t rank = 1; rank <= values.size(); ++rank) {
    const double expected = rank > values.size() - Sketch::max_octaves ? values[rank - 1] : 0;
    ASSERT_NEAR(sketch.value_at(rank), expected, 0.0055 * expected) << rank;
  }
}

TEST(Series, QuantilesAreNearestRankExactInTheWindowAndCloseOverTheRun) {
  Replay replay{{.window = 100}};
  for (int i = 1; i <= 10'000; ++i) replay.value("v", i);
  const SeriesSummary series = replay.snapshot().series.at(0);
  EXPECT_EQ(series.recent.count, 100);
  EXPECT_EQ(series.recent.min, 9901);
  EXPECT_EQ(series.recent.p50, 9950);
  EXPECT_EQ(series.recent.p99, 9999);
  EXPECT_EQ(series.recent.p999, 10'000);
  EXPECT_EQ(series.total.count, 10'000);
  EXPECT_EQ(series.total.mean, 5000.5);
  EXPECT_NEAR(series.total.p50, 5000, 50);
  EXPECT_NEAR(series.total.p90, 9000, 90);
  EXPECT_NEAR(series.total.p95, 9500, 95);
}

TEST(Series, NonFiniteValuesAreCountedReportedOnceAnIncidentAndSpoilNothing) {
  for (const Preset preset : {Preset::none, Preset::general, Preset::loss, Preset::latency, Preset::zscore}) {
    Replay replay{{.rules = {{"*", preset}}}};
    replay.values("v", {2, nan, infinity, 2, -infinity});
    replay.values("v", std::vector<double>(200, 2));
    replay.value("v", nan, 77);
    replay.value("only_nan", nan);
    const Snapshot snapshot = replay.snapshot();
    EXPECT_EQ(snapshot.series[0].nonfinite, 4);
    EXPECT_EQ(snapshot.series[0].total.count, 202);
    EXPECT_EQ(snapshot.series[0].total.mean, 2);
    EXPECT_EQ(snapshot.series[0].total.stddev, 0);
    EXPECT_TRUE(std::isnan(snapshot.series[1].total.mean) && std::isnan(snapshot.series[1].total.p50));

    ASSERT_EQ(snapshot.anomalies.size(), 3);
    EXPECT_EQ(snapshot.anomalies[0].row, 1);
    EXPECT_EQ(snapshot.anomalies[1].row, 205);
    EXPECT_EQ(snapshot.anomalies[1].step, 77);
    EXPECT_EQ(snapshot.anomalies[1].kind, AnomalyKind::nonfinite);
    EXPECT_EQ(snapshot.anomalies[1].severity, Severity::critical);
  }
}

TEST(Series, PastTheCapTotalsStayRightAndOneWarningNamesTheOffender) {
  testing::internal::CaptureStderr();
  Replay replay{{.max_series = 3}};
  for (int i = 0; i != 1000; ++i) {
    const std::string user = std::to_string(i);
    const detail::LabelText label{"user", user};
    replay.emit(user::Value{
        detail::Codec<Series>::from_id(replay.catalogue().add_series("latency", {&label, 1})), i});
    if (i >= 3) replay.value("name_" + user, i);
  }
  core::wait_for_warnings(std::chrono::steady_clock::now() + std::chrono::minutes{1});
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("[^\n]*latency.user=\"3\"[^\n]*max_series[^\n]*\n"));
  const Snapshot snapshot = replay.snapshot();
  ASSERT_EQ(snapshot.series.size(), 5);
  EXPECT_EQ(snapshot.find("latency", {{"series", "(other)"}})->total.count, 997);
  EXPECT_EQ(snapshot.find("(other)")->total.count, 997);
  EXPECT_TRUE(snapshot.anomalies.empty());
}

TEST(Series, TheHistoryKeepsTheLatestAnomaliesAndCountsTheRest) {
  Replay replay{{.history = 3}};
  for (int i = 0; i != 10; ++i) replay.value(std::to_string(i), nan);
  const Snapshot snapshot = replay.snapshot();
  EXPECT_EQ(snapshot.earlier_anomalies, 7);
  EXPECT_EQ(snapshot.anomalies.at(0).series, "7");
}

TEST(Series, ASlowOneIsAnalysedAtTheNextTick) {
  Replay replay;
  int alarms = 0;
  replay.pipeline().dispatcher().attach({.events = {"*"}, .on_anomaly = [&](const Anomaly&) { ++alarms; }});
  replay.value("v", nan);
  replay.tick(1'000'000, false);
  EXPECT_EQ(alarms, 1);
}

TEST(Series, AGradientNormMayOverflowNowAndThenButNotForLong) {
  Replay replay;
  const std::vector<double> norms = gaussian(1000, 1, 1, 0.05);
  for (std::size_t step = 0; step != norms.size(); ++step) {
    const bool overflows = step < 16 || step % 200 < 2 || (step >= 900 && step < 910);
    replay.emit(training::Step{.step = step, .grad_norm = overflows ? infinity : norms[step]});
  }
  const Snapshot snapshot = replay.snapshot();
  EXPECT_EQ(snapshot.find("training.step.grad_norm")->nonfinite, 16 + 8 + 10);
  ASSERT_EQ(snapshot.anomalies.size(), 1);
  EXPECT_EQ(snapshot.anomalies[0].step, 903);
  EXPECT_EQ(snapshot.anomalies[0].kind, AnomalyKind::nonfinite);
  EXPECT_EQ(snapshot.anomalies[0].severity, Severity::critical);
}

TEST(Series, OneThatIsTooShortToJudgeSaysSo) {
  Replay replay;
  for (const char* name : {"loss", "eval_loss", "epoch"})
    replay.values(name, gaussian(name[0] == 'l' ? 8 : 9, 1, 5, 0.1));
  const Snapshot snapshot = replay.snapshot();
  EXPECT_TRUE(snapshot.find("loss")->is_too_short);
  EXPECT_FALSE(snapshot.find("eval_loss")->is_too_short || snapshot.find("epoch")->is_too_short);
  EXPECT_THAT(to_string(snapshot), testing::StartsWith("No anomalies, but 1 series is too short to judge."));
}

TEST(Series, ItsOutlineIsTheMeansOfEqualStretchesOfTheWholeRun) {
  Replay replay{{.window = 10}};
  for (int i = 0; i != 4000; ++i) {
    replay.value("v", i);
    if (i % 77 == 0) replay.tick(0, true);
  }
  const std::vector<double> outline = replay.snapshot().series.at(0).outline;
  ASSERT_EQ(outline.size(), 32);
  for (std::size_t i = 0; i != 31; ++i) EXPECT_NEAR(outline[i], 128.0 * static_cast<double>(i) + 63.5, 1e-9);
  EXPECT_NEAR(outline.back(), (3968 + 3999) / 2.0, 1e-9);
  EXPECT_THAT(to_string(replay.snapshot()), testing::ContainsRegex("v +(▁)+(▂)+(▃)+(▄)+(▅)+(▆)+(▇)+(█)+ "));
}

TEST(Quantiles, OfANarrowSeriesTellItsValuesApartAlsoWithOutliersAndAcrossProcesses) {
  for (const double centre : {1000.0, -1000.0, 1e9, 0.25}) {
    const double sigma = centre == 0.25 ? 1e-5 : 1;
    std::vector<double> values = test::gaussian(9000, 1, centre, sigma);
    values[0] = 0;
    values[5000] = 100 * centre;
    pipeline::RawSnapshot all;
    for (const auto& [from, to] : {std::pair{0, 600}, {600, 4000}, {4000, 8990}, {8990, 9000}}) {
      test::Replay process;
      process.values("pressure", {values.begin() + from, values.begin() + to});
      pipeline::RawSnapshot own = process.pipeline().snapshot();
      from == 0 ? void(all = own) : all.series[0].append(own.series[0]);
    }
    test::Replay alone;
    alone.values("pressure", values);
    std::ranges::sort(values);
    for (const Snapshot& snapshot : {alone.snapshot(), std::move(all).finish()}) {
      EXPECT_NEAR(snapshot.series[0].total.p50, values[4499], sigma / 20);
      EXPECT_NEAR(snapshot.series[0].total.p99, values[8909], sigma / 20);
    }
  }
}

TEST(Quantiles, OfANarrowSeriesTellItsValuesApartAfterAWarmUp) {
  std::vector<double> values = test::gaussian(20'000, 1, 1000, 1);
  for (std::size_t i = 0; i != 700; ++i) values[i] *= static_cast<double>(i) / 700;
  test::Replay replay;
  replay.values("pressure", values);
  std::ranges::sort(values);
  EXPECT_NEAR(replay.snapshot().series[0].total.p50, values[9'999], 0.25);
  EXPECT_NEAR(replay.snapshot().series[0].total.p99, values[19'799], 0.25);
}

TEST(Rates, AreNoDurationsWhateverTheirGroupIsCalled) {
  test::Replay replay;
  for (const char* name : {"time/fps", "time/tokens_per_second", "time/step_ms"}) replay.value(name, 1);
  const auto is = [](Preset preset) { return testing::Field(&SeriesSummary::preset, preset); };
  EXPECT_THAT(replay.snapshot().series,
              testing::ElementsAre(is(Preset::general), is(Preset::general), is(Preset::latency)));
}

}  // namespace
}  // namespace ringtap::analysis
