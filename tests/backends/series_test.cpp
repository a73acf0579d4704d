// Statistics, quantiles, trends and the bounds on series.
#include <cmath>
#include <random>

#include <rapidcheck.h>

#include "analysis/patterns.hpp"
#include "analysis/presets.hpp"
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
  for (const Preset preset : {Preset::none, Preset::general, Preset::loss, Preset::zscore}) {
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
  replay.pipeline().dispatcher().attach(replay.pipeline().anomaly_handler([&](const Anomaly&) { ++alarms; }));
  replay.value("v", nan);
  replay.tick(1'000'000, false);
  EXPECT_EQ(alarms, 1);
}

TEST(Presets, GoByRuleThenSchemaThenName) {
  const auto by_name = [](const char* name) { return choose_preset({name, {}}, Preset::automatic, {}); };
  for (const char* name : {"loss", "Train/LOSS", "valLoss", "total_loss", "loss_step", "nll_losses"})
    EXPECT_EQ(by_name(name), Preset::loss) << name;
  for (const char* name :
       {"lr", "Learning Rate", "learningRate", "lr-Adam", "epoch", "loss_scale", "total_flos", "tokens_seen"})
    EXPECT_EQ(by_name(name), Preset::none) << name;
  for (const char* name :
       {"step_ms", "grad_norm", "colour", "compute_loss.duration", "tokens_per_step", "val_acc_epoch"})
    EXPECT_EQ(by_name(name), Preset::general) << name;

  const std::vector<SeriesRule> rules{{"*", Preset::none}, {"*.loss", Preset::zscore}};
  EXPECT_EQ(choose_preset({"lr", {}}, Preset::general, {}), Preset::general);
  EXPECT_EQ(choose_preset({"a.loss", {}}, Preset::loss, rules), Preset::zscore);
  EXPECT_EQ(choose_preset({"loss", {}}, Preset::loss, rules), Preset::none);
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
  ASSERT_EQ(snapshot.patterns.size(), 2);
  EXPECT_EQ(snapshot.patterns[0].series, "steep_fall");
  EXPECT_EQ(snapshot.patterns[0].direction, Direction::decreasing);
  const Pattern& rise = snapshot.patterns[1];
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
