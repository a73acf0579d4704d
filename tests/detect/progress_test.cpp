// Training that goes nowhere, and curves other than the loss.
#include "detect/series.hpp"

namespace ringtap::test {
namespace {

Values flat(std::size_t count, double noise, std::uint64_t seed = 1) {
  return noisy(Values(count, 2.3), noise, seed);
}

Values accuracy(std::size_t count) {
  return noisy(made(count, [](double i) { return 0.9 - 0.8 * std::exp(-i / 6); }), 0.005);
}

Values reward(std::size_t count, double start = 0) {
  Values values = gaussian(count, 1, start, 3);
  for (std::size_t i = 0; i != count; ++i) values[i] += 200 * (1 - std::exp(-static_cast<double>(i) / 50));
  return values;
}

TEST(Progress, AMainLossThatNeverFallsIsToldOnce) {
  std::size_t noisy_ones = 0;  // noise can pass for a first fall
  for (std::uint64_t seed = 0; seed != 10; ++seed) {
    EXPECT_THAT(anomalies_in(flat(4000, 0.02, seed), "train/loss"),
                ElementsAre(AllOf(is(Severity::medium, 999, 1030), says("has made no progress"))));
    noisy_ones += anomalies_in(flat(4000, 0.12, seed), "loss").size();
    EXPECT_THAT(anomalies_in(flat(60, 0.005, seed), "loss", 100), ElementsAre(within(23, 30)));
    EXPECT_THAT(anomalies_in(flat(60, 0.005, seed), "loss_epoch"), ElementsAre(within(23, 30)));
  }
  EXPECT_THAT(noisy_ones, AllOf(Ge(9), Le(10)));
  EXPECT_THAT(anomalies_in(Values(1100, 0.6931), "loss"), ElementsAre(says("has made no progress")));
}

TEST(Progress, ASpikeJustAfterThatIsToldInAnyUnit) {
  for (const double unit : {1.0, 1e-6, 1e6}) {
    EXPECT_THAT(anomalies_in(scaled(scaled(flat(1100, 0.01), 1050, 1, 1.3), 0, for_ever, unit), "loss"),
                ElementsAre(says("no progress"), is(Severity::high, 1050, 1050)));
  }
}

TEST(Progress, APlateauAfterRealProgressIsHealthyHoweverShortThatWas) {
  EXPECT_THAT(anomalies_in(loss_curve(30'000, 1), "loss"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(flat(4000, 0.02), 0, 1, 2), "loss"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(flat(4000, 0.002), 0, 250, 1.03), "loss"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(flat(4000, 0.002), 0, 1, 1.12), "loss"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(flat(4000, 0.002), 0, 1, 1.05), "loss"), SizeIs(1));  // it only settled
  EXPECT_THAT(anomalies_in(scaled(flat(4000, 0.002), 0, 250, 1.015), "loss"), SizeIs(1));
  EXPECT_THAT(anomalies_in(noisy(made(4000, [](double i) { return 2 - i * 1e-5; }), 1e-4), "loss"),
              IsEmpty());
}

TEST(Progress, OnlyASureMainLossThatIsSeenFromItsStartMustFall) {
  for (const char* name : {"val_loss", "box_loss", "policy_loss", "perplexity"})
    EXPECT_THAT(anomalies_in(flat(2000, 0.02), name), IsEmpty()) << name;
  for (std::uint64_t seed = 0; seed != 5; ++seed)  // too noisy to tell
    EXPECT_THAT(anomalies_in(flat(400, 0.12, seed), "loss", 10), IsEmpty());

  Replay resumed;
  for (std::size_t step = 70'000; const double loss : flat(2000, 0.02)) resumed.value("loss", loss, step++);
  EXPECT_THAT(resumed.snapshot().anomalies, IsEmpty());
}

TEST(Progress, ALossThatSticksIsToldButNotOneThatHasConverged) {
  Values values = loss_curve(1300, 1);
  std::fill(values.begin() + 1000, values.end(), values[999]);
  EXPECT_THAT(anomalies_in(values, "loss"),
              ElementsAre(AllOf(is(Severity::high, 1012, 1016), says("is stuck at"))));

  Values rounded = loss_curve(5000, 1, 0.0003);
  for (double& value : rounded) value = std::round(100 * value) / 100;
  EXPECT_THAT(anomalies_in(rounded, "loss"), IsEmpty());

  const auto frozen_after_swings_of = [](double share) {
    Values settling = made(
        60, [=](double i) { return i < 30 ? 2 + 4 * std::exp(-i * 2) + 2 * share * std::fmod(i, 2) : 2; });
    return anomalies_in(settling, "loss");
  };
  EXPECT_THAT(frozen_after_swings_of(0.00015), IsEmpty());
  EXPECT_THAT(frozen_after_swings_of(0.0003), SizeIs(1));
}

TEST(Scores, AnAccuracyThatCollapsesIsToldWithinAFewPoints) {
  EXPECT_THAT(anomalies_in(accuracy(200), "val_acc"), IsEmpty());
  for (const std::size_t at : {6U, 15U, 40U}) {
    EXPECT_THAT(anomalies_in(scaled(accuracy(at + 30), at, for_ever, 0.12), "val_acc"),
                ElementsAre(is(Severity::high, at, at + 4)))
        << at;
  }
  const auto found = anomalies_in(scaled(accuracy(100), 50, 1, 0.1), "eval/accuracy");
  ASSERT_THAT(found, ElementsAre(AllOf(within(50, 50), says("dropped to"))));
  EXPECT_THAT(0.89, AllOf(Ge(found[0].expected.low), Le(found[0].expected.high)));
  EXPECT_THAT(anomalies_in(scaled(accuracy(100), 50, 1, 0.6), "val_acc"), IsEmpty());
}

TEST(Scores, AnAccuracyThatSinksIsToldAndOneThatLeapsIsNot) {
  EXPECT_THAT(anomalies_in(scaled(accuracy(100), 40, for_ever, 0.85), "val_acc"),
              ElementsAre(is(Severity::medium, 40, 50)));
  EXPECT_THAT(anomalies_in(scaled(accuracy(100), 40, for_ever, 0.93), "val_acc"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(accuracy(100), 0, 50, 0.01), "val_acc"), IsEmpty());
  EXPECT_THAT(anomalies_in(made(300, [](double i) { return std::min(1.0, 0.1 + i / 50); }), "acc"),
              IsEmpty());
}

TEST(Scores, ARewardThatDiesIsToldWhereverItsZeroIs) {
  for (const double start : {0.0, -250.0}) {
    EXPECT_THAT(anomalies_in(reward(3000, start), "reward"), IsEmpty());
    EXPECT_THAT(anomalies_in(raised(reward(900, start), 600, for_ever, -190), "reward"),
                ElementsAre(is(Severity::high, 602, 603)));
    EXPECT_THAT(anomalies_in(raised(reward(900, start), 600, for_ever, -140), "reward"),
                ElementsAre(is(Severity::medium, 600, 610)));
    EXPECT_THAT(anomalies_in(raised(reward(900, start), 600, for_ever, -70), "reward"), IsEmpty());
  }
}

TEST(Scores, ARewardOfZeroOrOneThatStaysAtZeroHasDied) {
  std::mt19937_64 random{1};
  const Values values = made(400, [&](double i) { return i < 200 && random() % 3 != 0 ? 1 : 0; });
  EXPECT_THAT(anomalies_in(values, "reward"), ElementsAre(is(Severity::high, 200, 240)));
}

TEST(SlowCurves, AHundredfoldJumpIsToldWithinThreePoints) {
  const Values falling = noisy(made(60, [](double i) { return 20 + 300 / (1 + i) / (1 + i); }), 0.02);
  for (const char* name : {"perplexity", "val_loss", "grad_norm", "critic_loss"}) {
    EXPECT_THAT(anomalies_in(falling, name), IsEmpty());
    for (const std::size_t at : {4U, 10U, 30U})
      EXPECT_THAT(anomalies_in(scaled(falling, at, for_ever, 100), name), ElementsAre(within(at, at + 2)))
          << name << at;
  }
  EXPECT_THAT(anomalies_in(scaled(falling, 30, for_ever, 1.3), "perplexity"), ElementsAre(within(30, 40)));
}

TEST(AuxiliaryLoss, MayRiseAndOnlyAGrossSpikeIsToldModestly) {
  const Values rising = noisy(made(3000, [](double i) { return 0.5 + i / 500; }), 0.02);
  EXPECT_THAT(anomalies_in(rising, "discriminator_loss"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(rising, 2000, 30, 1.4), "discriminator_loss"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(rising, 2000, 1, 3), "discriminator_loss"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(rising, 2000, 1, 5), "discriminator_loss"),
              ElementsAre(is(Severity::medium, 2000, 2000)));
  EXPECT_THAT(anomalies_in(scaled(rising, 2000, 1, 500), "discriminator_loss"),
              ElementsAre(is(Severity::medium, 2000, 2000)));
}

TEST(GradientNorm, OneHighValueIsNoNewsButAnExplosionOrALastingRiseIs) {
  const Values norms = noisy(Values(2000, 1), 0.02);
  EXPECT_THAT(anomalies_in(scaled(norms, 1000, 1, 7), "grad_norm"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(norms, 1000, 1, 11), "grad_norm"),
              ElementsAre(is(Severity::medium, 1000, 1000)));
  EXPECT_THAT(anomalies_in(scaled(norms, 1000, 1, 15), "grad_norm"),
              ElementsAre(is(Severity::high, 1000, 1000)));
  EXPECT_THAT(anomalies_in(scaled(norms, 1000, for_ever, 1.9), "grad_norm"),
              ElementsAre(is(Severity::low, 1000, 1012)));
  EXPECT_THAT(anomalies_in(scaled(norms, 1000, for_ever, 1.45), "grad_norm"), IsEmpty());
  EXPECT_THAT(anomalies_in(scaled(norms, 1000, for_ever, 0.1), "grad_norm"), IsEmpty());
}

}  // namespace
}  // namespace ringtap::test
