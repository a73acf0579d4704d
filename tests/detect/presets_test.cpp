// The classic rule, and what holds for every preset.
#include <rapidcheck.h>

#include "detect/series.hpp"
#include "simd/scalar.hpp"

namespace ringtap::test {
namespace {

TEST(ZScore, EqualsTheClassicRuleSampleForSample) {
  std::vector<double> values = raised(gaussian(5000, 1, 50, 3), 1500, 1, 1e30);
  std::fill_n(values.begin(), 8, 50);
  const std::vector<Anomaly> found = anomalies_in(values, Preset::zscore);
  auto next = found.begin();
  for (std::size_t row = 5; row != values.size(); ++row) {
    const std::size_t count = std::min<std::size_t>(row, 1000);
    const simd::Moments before = simd::scalar_oracle.moments(&values[row - count], count);
    const double z =
        values[row] == before.mean() ? 0 : std::abs(values[row] - before.mean()) / before.stddev();
    if (z <= 2) continue;
    ASSERT_NE(next, found.end());
    ASSERT_THAT(*next, is(AnomalyKind::outlier, row, row));
    EXPECT_EQ(next->severity, z > 4     ? Severity::critical
                              : z > 3   ? Severity::high
                              : z > 2.5 ? Severity::medium
                                        : Severity::low);
    EXPECT_NEAR(next->confidence, std::min(1.0, (z - 2) / 2), 1e-9);
    EXPECT_NEAR(next->expected.high, before.mean() + 2 * before.stddev(),
                1e-9 * std::abs(next->expected.high));
    ++next;
  }
  EXPECT_EQ(next, found.end());
  EXPECT_GT(found.size(), 100);
}

TEST(EveryPreset, AJumpThatMattersAfterAConstantHistoryIsAnAnomaly) {
  for (const Preset preset : {Preset::loss, Preset::general, Preset::latency, Preset::zscore}) {
    const auto found = anomalies_in(raised(Values(400, 0.7), 300, for_ever, 0.35), preset);
    ASSERT_THAT(found, testing::Not(IsEmpty())) << to_string(preset);
    EXPECT_THAT(found[0], within(300, preset == Preset::latency ? 330 : 300)) << to_string(preset);
  }
  EXPECT_THAT(anomalies_in(raised(gaussian(400, 1), 300, 1, 1e6), Preset::none), IsEmpty());
}

TEST(EveryPreset, AHigherThresholdTakesMoreEvidence) {
  const std::vector<double> values = raised(gaussian(6000, 1, 2, 0.02), 5000, 40, 0.4);
  for (const Preset preset : {Preset::loss, Preset::general, Preset::latency, Preset::zscore}) {
    const auto finds_it = [&](double threshold) {
      Replay replay{{.rules = {{"*", preset, threshold}}}};
      replay.values("v", values);
      return testing::Value(replay.snapshot().anomalies,
                            Contains(Field(&Anomaly::row, AllOf(Ge(5000), Le(5040)))));
    };
    EXPECT_TRUE(finds_it(0.5)) << to_string(preset);
    EXPECT_FALSE(finds_it(1000)) << to_string(preset);
  }
}

TEST(EveryPreset, AHugeValueDoesNotBlindIt) {
  for (const Preset preset : {Preset::loss, Preset::general, Preset::zscore}) {
    for (const double huge : {1e30, -1e30, std::numeric_limits<double>::max()}) {
      const std::vector<double> values =
          raised(raised(gaussian(5000, 1, 2, 0.02), 2000, 1, huge), 3100, 1, 1);
      EXPECT_THAT(anomalies_in(values, preset), Contains(Field(&Anomaly::row, 3100)))
          << to_string(preset) << " after " << huge;
    }
  }
}

TEST(EveryPreset, VerdictsDependOnNeitherUnitNorBatchesNorInstructionSet) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    const Preset preset = *rc::gen::element(Preset::loss, Preset::general, Preset::latency, Preset::zscore);
    std::mt19937_64 random{seed};
    std::vector<double> values = raised(loss_curve(1500, seed), 600 + random() % 500, 1 + random() % 30, 1);
    if (preset == Preset::latency) values = raised(values, 1200, 300, 4);
    values[random() % values.size()] = std::numeric_limits<double>::quiet_NaN();

    const auto verdicts = [&](double unit, const simd::Kernels& kernels, std::uint64_t cut_every) {
      Replay replay{{.rules = {{"*", preset}}, .window = 200, .history = 10'000}, kernels};
      for (std::size_t i = 0; i != values.size(); ++i) {
        replay.value("v", values[i] * unit, i % 1300);
        if (i % 3 == 0) replay.value("other", values[i] * unit);
        if (random() % cut_every == 0) replay.tick(0, true);
      }
      std::vector<std::tuple<std::string, std::uint64_t, int, int>> found;
      for (const Anomaly& a : replay.snapshot().anomalies)
        found.emplace_back(a.series, a.row, static_cast<int>(a.kind), static_cast<int>(a.severity));
      return found;
    };
    const auto expected = verdicts(1, simd::scalar_oracle, 1'000'000);
    RC_ASSERT(!expected.empty());
    RC_ASSERT(verdicts(*rc::gen::element(1.0, 1e-9, 1e6), **rc::gen::elementOf(simd::supported_kernels()),
                       *rc::gen::element(1U, 7U, 300U)) == expected);
  }));
}

// Each role, on a run that has faults of every size, a rollback, and a training loss beside it.
TEST(EveryRole, VerdictsAndTheirWordsDoNotDependOnBatchesAndAreNeverNaN) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random{seed};
    const auto role = static_cast<SeriesRole>(1 + random() % static_cast<unsigned>(detail::last_role));
    Values values =
        noisy(made(1200, [](double i) { return 2 + 4 * std::exp(-i / 50) + i / 900; }), 0.02, seed);
    for (const double by : {0.0, 1.3, 100.0, -1.0, 1e-300, 1e300})
      values = scaled(values, random() % values.size(), 1 + random() % 40, by);

    const auto verdicts = [&](std::uint64_t cut_every) {
      Replay replay{{.rules = {{.series = "v", .role = role}}}};
      for (std::size_t i = 0; i != values.size(); ++i) {
        const auto step = static_cast<std::int64_t>(i < 900 ? i : i - 300);
        replay.value("loss", 5 * std::exp(-static_cast<double>(i) / 100), step);
        replay.value("v", values[i], step);
        if (random() % cut_every == 0) replay.tick(0, true);
      }
      std::vector<std::string> found;
      for (const Anomaly& each : replay.snapshot().anomalies) {
        RC_LOG() << each.message;
        RC_ASSERT(!std::isfinite(each.value) || each.message.find(" NaN") == each.message.find(" NaN being"));
        RC_ASSERT(each.confidence >= 0 && each.confidence <= 1);
        found.push_back(to_json(each));
      }
      return found;
    };
    RC_ASSERT(verdicts(*rc::gen::element(1U, 7U)) == verdicts(1'000'000));
  }));
}

}  // namespace
}  // namespace ringtap::test
