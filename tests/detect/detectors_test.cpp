// What each preset finds and what it leaves alone, on series made for the purpose.
#include <cmath>
#include <random>

#include <rapidcheck.h>

#include "simd/scalar.hpp"
#include "support/support.hpp"

namespace ringtap {
namespace {

using test::gaussian;
using test::loss_curve;
using test::Replay;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::Ge;
using testing::IsEmpty;
using testing::Le;

std::vector<Anomaly> anomalies_in(const std::vector<double>& values, Preset preset) {
  Replay replay{{.rules = {{"*", preset}}, .history = 100'000}};
  replay.values("v", values);
  return replay.snapshot().anomalies;
}

auto is(AnomalyKind kind, std::uint64_t first_row, std::uint64_t last_row) {
  return AllOf(Field("kind", &Anomaly::kind, kind),
               Field("row", &Anomaly::row, AllOf(Ge(first_row), Le(last_row))));
}

std::vector<double> raised(std::vector<double> values, std::size_t first, std::size_t count, double by) {
  for (std::size_t i = first; i != first + count; ++i) values[i] += by;
  return values;
}

TEST(Loss, AHealthyCurveRaisesNothingHoweverNoisy) {
  for (std::uint64_t seed = 0; seed != 10; ++seed) {
    EXPECT_THAT(anomalies_in(loss_curve(20'000, seed, seed % 2 == 0 ? 0.02 : 0.6), Preset::loss), IsEmpty())
        << seed;
  }
  EXPECT_THAT(anomalies_in(loss_curve(20'000, 0, 1e-30), Preset::loss), IsEmpty());
  EXPECT_THAT(anomalies_in(gaussian(20'000, 1), Preset::loss), IsEmpty());
}

TEST(Loss, TheEndOfASteepFallIsNoSpike) {
  for (std::uint64_t seed = 0; seed != 40; ++seed) {
    const auto middle = static_cast<double>(10 + 3 * seed);
    std::vector<double> values = gaussian(600, seed, 0.6, seed % 2 == 0 ? 0.01 : 0.08);
    for (double step = 0; double& value : values) value += 2.2 / (1 + std::exp(4 * (step++ / middle - 1)));
    EXPECT_THAT(anomalies_in(values, Preset::loss), IsEmpty()) << seed;
  }
}

TEST(Loss, ASustainedRiseOrOneHugeStepIsASpikeAndABlipIsNot) {
  const std::vector<double> curve = loss_curve(4000, 1);
  EXPECT_THAT(anomalies_in(raised(curve, 2000, 40, 0.12), Preset::loss),
              ElementsAre(is(AnomalyKind::spike, 2000, 2010)));
  EXPECT_THAT(anomalies_in(raised(curve, 2000, 2, 0.12), Preset::loss), IsEmpty());

  const std::vector<Anomaly> found = anomalies_in(raised(curve, 2000, 1, 1), Preset::loss);
  ASSERT_THAT(found, ElementsAre(is(AnomalyKind::spike, 2000, 2000)));
  EXPECT_EQ(found[0].severity, Severity::critical);
  EXPECT_EQ(found[0].value, curve[2000] + 1);
  EXPECT_NEAR(found[0].expected.low, 2 - 0.06, 0.03);
  EXPECT_NEAR(found[0].expected.high, 2 + 0.06, 0.03);
  EXPECT_THAT(found[0].message, testing::MatchesRegex("v spiked to [0-9.]+ at row 2000 .expected .*"));
}

TEST(Loss, AJumpThatStaysIsOneAnomalyAndADropIsNone) {
  const std::vector<double> curve = loss_curve(6000, 2);
  EXPECT_THAT(anomalies_in(raised(curve, 2000, 4000, 9), Preset::loss),
              ElementsAre(is(AnomalyKind::spike, 2000, 2000)));
  EXPECT_THAT(anomalies_in(raised(curve, 2000, 4000, -0.7), Preset::loss), IsEmpty());
}

TEST(Loss, ASlowRiseIsOneDrift) {
  std::vector<double> values = loss_curve(20'000, 3);
  for (std::size_t i = 10'000; i != values.size(); ++i) values[i] += static_cast<double>(i - 10'000) * 4e-5;
  EXPECT_THAT(anomalies_in(values, Preset::loss), ElementsAre(is(AnomalyKind::drift, 11'000, 12'000)));
}

TEST(Loss, ARollbackIsNoSpikeAndTheNextFaultIsStillFound) {
  const std::vector<double> curve = loss_curve(3000, 4);
  Replay replay;
  const auto run = [&](std::size_t first, std::size_t end, std::size_t fault) {
    for (std::size_t step = first; step != end; ++step)
      replay.emit(training::Step{.step = step, .loss = curve[step] + (step >= fault ? 3 : 0)});
  };
  run(0, 1000, 1000);
  run(200, 1510, 1500);  // back to a loss that is 100 sigmas higher
  run(1450, 1490, 1480);
  run(1000, 3000, 3000);
  EXPECT_THAT(replay.snapshot().anomalies,
              ElementsAre(Field(&Anomaly::step, 1500), Field(&Anomaly::step, 1480)));
}

TEST(Loss, StepsThatArriveOutOfOrderDoNotBlindIt) {
  const std::vector<double> curve = raised(loss_curve(3000, 5), 2000, 40, 0.12);
  Replay replay;
  for (std::size_t i = 0; i != curve.size(); ++i) replay.value("loss", curve[i], i ^ 1U);
  EXPECT_THAT(replay.snapshot().anomalies, ElementsAre(is(AnomalyKind::spike, 2000, 2010)));
}

TEST(Loss, AJumpInTheSteepBeginningIsASpike) {
  std::vector<double> curve = gaussian(100, 1, 3.4, 0.01);
  for (std::size_t i = 0; i != curve.size(); ++i) curve[i] += 8 / static_cast<double>(1 + i);
  EXPECT_THAT(anomalies_in(curve, Preset::loss), IsEmpty());
  EXPECT_THAT(anomalies_in(raised(curve, 35, 5, 3), Preset::loss),
              ElementsAre(is(AnomalyKind::spike, 35, 35)));
}

TEST(Loss, AShortRunThatDivergesIsOneDrift) {
  std::vector<double> curve = gaussian(2000, 1, 2, 0.06);
  for (std::size_t i = 0; i != curve.size(); ++i)
    curve[i] +=
        60 / static_cast<double>(10 + i) + static_cast<double>(std::max<std::size_t>(i, 150) - 150) / 75;
  EXPECT_THAT(anomalies_in(curve, Preset::loss), ElementsAre(is(AnomalyKind::drift, 150, 250)));
}

TEST(Loss, StepsThatStartAgainInEachEpochAreNoRollback) {
  const std::vector<double> curve = raised(loss_curve(3000, 1), 2000, 5, 3);
  Replay replay;
  for (std::size_t i = 0; i != curve.size(); ++i)
    replay.emit(training::Step{.step = i % 100, .epoch = i / 100, .loss = curve[i]});
  EXPECT_THAT(replay.snapshot().anomalies, ElementsAre(is(AnomalyKind::spike, 2000, 2000)));
}

TEST(Loss, NearZeroItMayLeaveWanderAndGrow) {
  std::vector<double> wandering = gaussian(20'000, 1, 0, 0.01);
  for (std::size_t i = 1; i != wandering.size(); ++i) wandering[i] += 0.9 * wandering[i - 1];
  EXPECT_THAT(anomalies_in(wandering, Preset::loss), IsEmpty());

  std::vector<double> growing = gaussian(5000, 2, 1, 0.1);
  for (std::size_t i = 0; i != growing.size(); ++i)
    growing[i] *= i < 200 ? 0 : 1e-5 * static_cast<double>(i - 199);
  EXPECT_THAT(anomalies_in(growing, Preset::loss), IsEmpty());
}

TEST(Loss, ADropAtEachEpochIsHealthyAndACollapseToZeroIsAShift) {
  std::vector<double> values = gaussian(8000, 1, 2, 0.02);
  for (std::size_t epoch = 1; epoch != 4; ++epoch) {
    values = raised(values, 2000 * epoch, values.size() - 2000 * epoch, -0.4);
    for (std::size_t i = 0; i != 2000; ++i) values[2000 * epoch + i] += 5e-5 * static_cast<double>(i);
  }
  values[3000] = 0;  // one batch, all masked
  EXPECT_THAT(anomalies_in(values, Preset::loss), IsEmpty());
  std::fill(values.begin() + 7000, values.end(), 0);
  EXPECT_THAT(anomalies_in(values, Preset::loss), ElementsAre(is(AnomalyKind::shift, 7000, 7002)));
}

TEST(Loss, OneThatIsLoggedRarelyDriftsWithinTensOfPoints) {
  for (std::uint64_t seed = 0; seed != 20; ++seed) {
    Replay replay;
    const std::vector<double> noise = gaussian(200, seed, 2, 0.02);
    for (std::size_t i = 0; i != noise.size(); ++i) {
      const double healthy = noise[i] + 3 / static_cast<double>(1 + i);
      const double overfitting = healthy + 0.02 * static_cast<double>(std::max<std::size_t>(i, 50) - 50);
      replay.value("healthy/val_loss", healthy);
      replay.value("val_loss", overfitting);
      replay.value("loss", overfitting, 500 * i);
    }
    EXPECT_THAT(replay.snapshot().anomalies,
                ElementsAre(AllOf(Field(&Anomaly::series, "val_loss"), is(AnomalyKind::drift, 51, 75)),
                            AllOf(Field(&Anomaly::series, "loss"), is(AnomalyKind::drift, 51, 75))));
  }
}

TEST(LossGuard, SkipsTheStepsThatWouldDoHarm) {
  std::vector<double> values = raised(raised(loss_curve(4000, 1), 1000, 3, 2), 2000, 2000, 3);
  values[500] = std::nan("");
  LossGuard guard;
  std::vector<std::size_t> skipped;
  for (std::size_t row = 0; row != values.size(); ++row) {
    const Verdict verdict = guard.check(values[row]);
    if (verdict.skip) skipped.push_back(row);
    if (row == 1000) {
      EXPECT_NEAR(verdict.expected.high, values[row] - 2, 0.15);
    }
  }
  std::vector<std::size_t> expected{500, 1000, 1001, 1002};
  for (std::size_t row = 2000; row != 2012; ++row) expected.push_back(row);  // then it is the new normal
  EXPECT_EQ(skipped, expected);

  LossGuard rolled_back = guard;
  rolled_back.restart();
  EXPECT_FALSE(rolled_back.check(9).skip);
  EXPECT_TRUE(guard.check(9).skip);
  EXPECT_THROW(LossGuard{0}, std::invalid_argument);
}

// The guard takes every sample by the long way, and the preset most of them by a shortcut.
TEST(LossGuard, GivesThePresetsVerdictsOnAnyCurve) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random{seed};
    std::vector<double> values = loss_curve(4000, seed);
    for (int bump = 0; bump != 6; ++bump)
      values = raised(values, random() % 3000, 1 + random() % 1000,
                      0.03 * static_cast<double>(random() % 9) - 0.1);
    LossGuard guard;
    std::vector<std::pair<std::uint64_t, AnomalyKind>> told;
    for (std::size_t row = 0; row != values.size(); ++row) {
      if (const auto kind = guard.check(values[row]).kind) told.emplace_back(row, *kind);
    }
    decltype(told) found;
    for (const Anomaly& anomaly : anomalies_in(values, Preset::loss))
      found.emplace_back(anomaly.row, anomaly.kind);
    RC_ASSERT(told == found);
  }));
}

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

TEST(EveryPreset, AJumpAfterAConstantHistoryIsAnAnomaly) {
  for (const Preset preset : {Preset::loss, Preset::general, Preset::latency, Preset::zscore}) {
    for (const double jump : {0.001, -0.001}) {
      const auto found = anomalies_in(raised(std::vector<double>(400, 0.7), 300, 1, jump), preset);
      EXPECT_THAT(found, ElementsAre(Field(&Anomaly::row, 300))) << to_string(preset);
    }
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

}  // namespace
}  // namespace ringtap
