// A loss's spikes and drifts, and the guard that is made of the same parts.
#include <rapidcheck.h>

#include "detect/series.hpp"

namespace ringtap::test {
namespace {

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

TEST(Loss, ASlowRiseIsADriftAndIsToldAgainOnceItUndoesMuch) {
  std::vector<double> values = loss_curve(20'000, 3);
  for (std::size_t i = 10'000; i != values.size(); ++i) values[i] += static_cast<double>(i - 10'000) * 4e-5;
  EXPECT_THAT(anomalies_in(values, Preset::loss),
              ElementsAre(AllOf(is(AnomalyKind::drift, 11'000, 12'000), is(Severity::medium, 0, for_ever)),
                          is(Severity::high, 17'000, 19'000)));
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

TEST(Loss, AShortRunThatDivergesIsADrift) {
  std::vector<double> curve = gaussian(2000, 1, 2, 0.06);
  for (std::size_t i = 0; i != curve.size(); ++i)
    curve[i] +=
        60 / static_cast<double>(10 + i) + static_cast<double>(std::max<std::size_t>(i, 150) - 150) / 75;
  EXPECT_THAT(anomalies_in(curve, Preset::loss),
              ElementsAre(is(AnomalyKind::drift, 150, 250), is(Severity::high, 200, 300),
                          is(Severity::critical, 300, 500)));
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
  values[3000] = values[3001] = 0;  // two batches, all masked
  EXPECT_THAT(anomalies_in(values, Preset::loss), IsEmpty());
  std::fill(values.begin() + 7000, values.end(), 0);
  EXPECT_THAT(anomalies_in(values, Preset::loss), ElementsAre(is(AnomalyKind::shift, 7000, 7002)));
}

TEST(Loss, OneThatIsLoggedRarelyDriftsWithinTensOfPoints) {
  for (std::uint64_t seed = 0; seed != 20; ++seed) {
    const Values healthy = noisy(made(80, [](double i) { return 2 + 3 / (1 + i); }), 0.01, seed);
    Values overfitting = healthy;
    for (std::size_t i = 50; i != healthy.size(); ++i) overfitting[i] += 0.012 * static_cast<double>(i - 50);
    EXPECT_THAT(anomalies_in(healthy, "val_loss"), IsEmpty());
    EXPECT_THAT(anomalies_in(overfitting, "val_loss"), ElementsAre(is(AnomalyKind::drift, 51, 75)));
    EXPECT_THAT(anomalies_in(overfitting, "loss", 500), ElementsAre(is(AnomalyKind::drift, 51, 75)));
  }
}

TEST(Loss, AnExplosionDuringAMildIncidentIsToldAtOnce) {
  const Values values = raised(raised(loss_curve(3000, 1), 2000, 60, 0.12), 2030, 1, 50);
  EXPECT_THAT(anomalies_in(values, "loss"),
              ElementsAre(is(Severity::medium, 2000, 2010), is(Severity::critical, 2030, 2030)));
}

TEST(Loss, OnItsWayToInfinityItIsToldAFewTimesOnly) {
  Values values = loss_curve(1100, 1);
  for (std::size_t i = 1000; i != values.size(); ++i) values[i] = 2 * values[i - 1];
  // Each is 30 times the last, then 900 times, and so on.
  EXPECT_THAT(anomalies_in(values, "loss"),
              ElementsAre(within(1000, 1000), within(1004, 1005), within(1014, 1015), within(1034, 1035),
                          within(1073, 1075)));
}

TEST(Loss, ADivergenceIsOneIncidentHoweverManySpikesItHas) {
  const Values values = noisy(
      made(600, [](double i) { return i < 300 ? 0.7 - i / 750 : 0.3 * std::exp((i - 300) / 60); }), 0.08);
  EXPECT_THAT(anomalies_in(values, "loss"), SizeIs(AllOf(Ge(1), Le(3))));
}

TEST(Loss, ModestSpikesThatKeepComingAreToldTwiceUnlessTheyGrow) {
  Values values = loss_curve(6000, 1, 0.01);
  for (const std::size_t at : {2000U, 2400U, 2800U, 3200U}) values = raised(values, at, 10, 0.1);
  EXPECT_THAT(anomalies_in(raised(values, 3600, 10, 0.19), "loss"),
              ElementsAre(within(2000, 2010), within(2400, 2410), within(3600, 3610)));
}

TEST(Loss, ZerosFromItsFirstStepsAreToldToo) {
  EXPECT_THAT(anomalies_in(scaled(loss_curve(500, 1), 3, for_ever, 0), "loss"),
              ElementsAre(is(Severity::critical, 3, 20)));
  EXPECT_THAT(anomalies_in(Values(2000, 0), "loss"),
              ElementsAre(AllOf(within(999, 999), says("no progress"))));
}

TEST(Loss, AnIncidentClosesOnceItIsCalmAndTheNextIsTold) {
  const auto alarms = [](std::size_t at, std::size_t gap) {
    return anomalies_in(raised(raised(loss_curve(at + 200, 1), at, 1, 3), at + gap, 1, 3), "loss").size();
  };
  EXPECT_EQ(alarms(500, 8), 1);
  EXPECT_EQ(alarms(500, 14), 2);
  EXPECT_EQ(alarms(4000, 30), 1);  // a long series is a dense one, and its faults take more samples
  EXPECT_EQ(alarms(4000, 50), 2);
  EXPECT_EQ(alarms(30'000, 80), 1);
  EXPECT_EQ(alarms(30'000, 120), 2);
}

TEST(Loss, SeveritySaysHowFarItRose) {
  const Values curve = loss_curve(4000, 1, 0.002);
  for (const auto& [by, severity] : {std::pair{0.06, Severity::medium},
                                     {0.13, Severity::medium},
                                     {0.2, Severity::high},
                                     {0.55, Severity::high},
                                     {0.8, Severity::critical}})
    EXPECT_THAT(anomalies_in(raised(curve, 3000, 11, by), "loss"), ElementsAre(is(severity, 3000, 3010)))
        << by;
}

TEST(Loss, WhatIsUnlikelyButDoesNotMatterIsNoAlarm) {
  const Values smooth = noisy(made(200, [](double i) { return 2 + 3 / (1 + i); }), 0.001);
  EXPECT_THAT(anomalies_in(scaled(smooth, 100, 1, 1.18), "loss"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(smooth, 100, 1, 1.35), "loss"), ElementsAre(within(100, 100)));
  EXPECT_THAT(anomalies_in(scaled(smooth, 100, 1, 1.5), "val_loss"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(smooth, 100, 1, 2.2), "val_loss"),
              ElementsAre(is(Severity::critical, 100, 100)));
  EXPECT_THAT(anomalies_in(scaled(smooth, 40, 3, 1.15), "val_loss"), IsEmpty());  // a bump is no drift
  EXPECT_THAT(anomalies_in(scaled(smooth, 150, for_ever, 1.15), "val_loss"),
              ElementsAre(is(Severity::medium, 150, 160)));
  EXPECT_THAT(anomalies_in(scaled(loss_curve(9000, 1, 0.002), 5000, for_ever, 1.01), "loss"), IsEmpty());
}

TEST(Loss, ABlowUpInTheFirstStepsIsCritical) {
  for (const std::size_t at : {1U, 2U, 3U, 5U, 9U, 15U}) {
    EXPECT_THAT(anomalies_in(scaled(loss_curve(60, at), at, for_ever, 15), "loss"),
                ElementsAre(is(Severity::critical, at, at + 1)))
        << at;
  }
  EXPECT_THAT(anomalies_in(made(8, [](double i) { return 2 * std::pow(1.6, i); }), "loss"),
              ElementsAre(is(Severity::critical, 4, 6)));
  EXPECT_THAT(anomalies_in({2, 2.1, 1.9, 8, 7, 2, 1.8}, "loss"), IsEmpty());  // batches differ
}

TEST(Loss, FromItsNinthSampleOnASpikeNeedNotBeGross) {
  const Values curve = noisy(Values(60, 2), 0.01);
  EXPECT_THAT(anomalies_in(scaled(curve, 10, 1, 2), "loss"), ElementsAre(within(10, 10)));
}

TEST(Loss, APeakThatWasNoFaultRaisesTheBarForAWhile) {
  const auto after = [](std::size_t gap) {
    Values values = loss_curve(16'000, 1, 0.04);
    values[12'000] = 2.42;
    values[12'000 + gap] = 2.75;
    return anomalies_in(values, "loss");
  };
  EXPECT_THAT(after(1200), IsEmpty());
  EXPECT_THAT(after(2200), SizeIs(1));
}

TEST(Loss, ANoisyOneTakesMoreSigmasAsItIsSkewed) {
  const auto reaching = [](double value) {
    Values values = loss_curve(3000, 1, 0.5);
    values[2900] = value;
    return anomalies_in(values, "loss");
  };
  EXPECT_THAT(reaching(9.5), IsEmpty());
  EXPECT_THAT(reaching(13), SizeIs(1));
}

TEST(Loss, ItMayCreepBackAWhileAfterAnEpochsDrop) {
  const Values values =
      made(3000, [](double i) { return i < 2000 ? 2 - i / 1e4 : 1.2 + std::abs(i - 2400) / 4000; });
  EXPECT_THAT(anomalies_in(noisy(values, 0.002), "loss"), IsEmpty());
}

TEST(Loss, ARiseDuringItsWarmUpDoesNotBecomeTheNormal) {
  EXPECT_THAT(anomalies_in(scaled(loss_curve(300, 1), 5, for_ever, 1.5), "loss"),
              ElementsAre(is(AnomalyKind::drift, 5, 15)));
}

TEST(Loss, OneThatIsNegativeIsJudgedAsAnyOther) {
  const Values values = raised(raised(loss_curve(4000, 1), 0, for_ever, -10), 3000, 20, 0.5);
  EXPECT_THAT(anomalies_in(values, "nll"), ElementsAre(is(AnomalyKind::spike, 3000, 3010)));
}

TEST(Loss, AfterTouchingZeroItMayWanderForAWhile) {
  Values values = loss_curve(4000, 1);
  values[1000] = -0.1;
  EXPECT_THAT(anomalies_in(scaled(values, 1700, 1, 2), "loss"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(values, 2400, 1, 2), "loss"), ElementsAre(within(2400, 2400)));
}

TEST(Loss, RunningOutOfDigitsIsNoCollapse) {
  const auto falling_to = [](double end) {
    Values values = made(400, [&](double i) { return end + std::exp(-i / 10); });
    return anomalies_in(scaled(values, 300, for_ever, 0), "loss");
  };
  EXPECT_THAT(
      anomalies_in(made(900, [](double i) { return std::round(200 * std::exp(-i / 100)) / 100; }), "loss"),
      IsEmpty());
  EXPECT_THAT(falling_to(0.0007), IsEmpty());
  EXPECT_THAT(falling_to(0.0015), ElementsAre(says("collapsed to exactly 0")));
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

}  // namespace
}  // namespace ringtap::test
