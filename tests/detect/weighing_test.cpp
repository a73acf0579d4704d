// What a run's other series, its clock and a series' own past add to a verdict.
#include "detect/series.hpp"

namespace ringtap::test {
namespace {

using std::chrono::duration;

TEST(Weighing, APartOfALossOrAnInnerFigureIsToldOnlyWhenGross) {
  const auto beside_a_loss = [](const char* name, double factor, std::size_t length) {
    Replay replay;
    const Values part = scaled(gaussian(1500, 2, 2, 0.2), 1000, length, factor);
    for (std::size_t i = 0; const double loss : loss_curve(1500, 1)) {
      replay.value("loss", loss);
      replay.value(name, part[i++]);
    }
    return replay.snapshot().anomalies;
  };
  for (const char* name : {"loss_bbox", "loss/approxkl", "probe", "train_cardinality_error"}) {
    EXPECT_THAT(beside_a_loss(name, 2, 300), IsEmpty()) << name;
    EXPECT_THAT(beside_a_loss(name, 100, 3), ElementsAre(is(Severity::medium, 1000, 1000))) << name;
  }
  EXPECT_THAT(beside_a_loss("probe", 4.5, 1), ElementsAre(is(Severity::low, 1000, 1000)));
}

TEST(Weighing, AGuessedRoleGivesAModestSeverityAndADeclaredOneTheWhole) {
  const Values values = scaled(loss_curve(1500, 1), 1000, 3, 50);
  EXPECT_THAT(anomalies_in(values, "box_loss"), ElementsAre(is(Severity::medium, 1000, 1000)));
  EXPECT_THAT(anomalies_in(values, Preset::loss), ElementsAre(is(Severity::critical, 1000, 1000)));
  EXPECT_THAT(anomalies_in(values, "v"), Contains(is(Severity::high, 1000, 1000)));
  EXPECT_THAT(anomalies_in(values, Preset::general), Contains(is(Severity::critical, 1000, 1000)));
}

TEST(Weighing, BesideARewardTheLossIsAPolicysAndMayRise) {
  Replay replay;
  for (const double loss : noisy(made(2000, [](double i) { return 1 + i / 300; }), 0.02)) {
    replay.value("train/loss", loss);
    replay.value("rollout/ep_rew_mean", loss);
  }
  EXPECT_THAT(replay.snapshot().anomalies, IsEmpty());
}

TEST(Weighing, AValidationLossThatClimbsWhileTheTrainingLossFallsIsOverfitting) {
  const auto with_training = [](double end, double epochs) {
    Replay replay;
    for (int step = 0; step != 600; ++step) {
      const double epoch = step / 20.0;
      replay.value("loss", end + (2 - end) * std::exp(-epoch / epochs), step);
      if (step % 20 == 0)
        replay.value("val_loss", 1.5 + std::exp(-epoch) + 0.011 * std::max(epoch - 8, 0.0), step);
    }
    return replay.snapshot().anomalies;
  };
  const auto overfits = [](Severity severity) {
    return ElementsAre(AllOf(is(severity, 10, 29), says("while the training loss fell")));
  };
  EXPECT_THAT(with_training(0.1, 2), overfits(Severity::high));
  EXPECT_THAT(with_training(0.22, 3), overfits(Severity::medium));
  EXPECT_THAT(with_training(1.6, 12), overfits(Severity::medium));
  EXPECT_THAT(with_training(1.78, 12), ElementsAre(says("Check for overfitting")));
}

// A loop of steps of 20 ms, with a scope in each.
std::vector<Anomaly> slowed_scope(double before, double after, double step = 0.02) {
  Replay replay;
  const Series scope = detail::Codec<Series>::from_id(replay.catalogue().add_series("part"));
  double time = 1;
  for (const double length : scaled(noisy(Values(1500, before), 0.02), 1000, for_ever, after / before))
    replay.emit(user::Scope{scope, duration<double>{length}}, std::llround(1e9 * (time += step + length)));
  return replay.snapshot().anomalies;
}

TEST(Weighing, AScopesSeverityFollowsItsShareOfTheProgramsTime) {
  EXPECT_THAT(slowed_scope(1e-6, 10e-6), IsEmpty());
  EXPECT_THAT(slowed_scope(50e-6, 200e-6), IsEmpty());
  EXPECT_THAT(slowed_scope(100e-6, 400e-6), ElementsAre(is(Severity::low, 1000, 1030)));
  EXPECT_THAT(slowed_scope(1e-3, 6e-3), ElementsAre(is(Severity::medium, 1000, 1030)));
  EXPECT_THAT(slowed_scope(10e-3, 40e-3), ElementsAre(is(Severity::high, 1000, 1030)));
  EXPECT_THAT(slowed_scope(1e-3, 1.7e-3, 10), IsEmpty());  // in an idle program, what someone could notice
  EXPECT_THAT(slowed_scope(1e-3, 2.5e-3, 10), ElementsAre(is(Severity::low, 1000, 1030)));
}

TEST(Weighing, WithNoClockAFewMicrosecondsAreNoLoss) {
  const Values values = noisy(Values(1500, 5), 0.02);
  EXPECT_THAT(anomalies_in(raised(values, 1000, for_ever, 14), "scope_us"), IsEmpty());
  EXPECT_THAT(anomalies_in(raised(values, 1000, for_ever, 30), "scope_us"), SizeIs(1));
}

TEST(Weighing, WithNoClockAPartOfAStepIsToldMildlyAndTheStepSaysHowMuch) {
  Replay replay;
  for (const double wait : raised(noisy(Values(1500, 0.001), 0.02), 1000, for_ever, 0.4)) {
    replay.value("data_time", wait);
    replay.value("batch_time", 0.5 + wait);
  }
  EXPECT_THAT(replay.snapshot().anomalies,
              ElementsAre(AllOf(is(Severity::low, 1000, 1030), says("data_time")),
                          AllOf(is(Severity::high, 1000, 1030), says("batch_time"))));
}

TEST(Weighing, AStepWithACheckpointOrAnEvaluationIsExcused) {
  const auto with_pauses = [](const std::function<void(Replay&, int)>& say_why) {
    Replay replay;
    std::int64_t time = second;
    for (int step = 0; step != 400; ++step) {
      replay.emit(training::Step{.step = step}, time += second / 50);
      if (step % 25 != 24) continue;
      time += second;
      say_why(replay, step);
    }
    return replay.snapshot().anomalies;
  };
  EXPECT_THAT(with_pauses([](Replay&, int) {}), ElementsAre(says("training.step_time keeps stalling")));
  EXPECT_THAT(with_pauses([](Replay& replay, int step) { replay.emit(training::Checkpoint{step}); }),
              IsEmpty());
  EXPECT_THAT(with_pauses([](Replay& replay, int) { replay.emit(training::Heartbeat{"evaluation"}); }),
              IsEmpty());
}

// 2,000 steps, and then 50 from `step` on, which are `factor` times what they should be.
std::vector<Anomaly> rolled_back(std::size_t step, double factor, double sigma = 0.02) {
  Replay replay;
  const Values first = loss_curve(2000, 1, sigma);
  const Values again = loss_curve(2000, 2, sigma);
  for (std::size_t i = 0; i != first.size(); ++i) replay.value("loss", first[i], i);
  for (std::size_t i = step; i != step + 50; ++i) replay.value("loss", again[i] * factor, i);
  return replay.snapshot().anomalies;
}

TEST(Rollback, OneValueMustBeSixStandardErrorsAway) {
  EXPECT_FALSE(detect::judge_resume({2, 0.3}, std::array{3.8}, 1));
  EXPECT_TRUE(detect::judge_resume({2, 0.3}, std::array{4.2}, 1));
}

TEST(Rollback, ALossFarAboveWhatItWasAtThatStepIsToldAtOnce) {
  for (const std::size_t step : {0U, 20U, 300U, 1900U}) EXPECT_THAT(rolled_back(step, 1), IsEmpty()) << step;
  EXPECT_THAT(rolled_back(1900, 3),
              ElementsAre(AllOf(is(Severity::critical, 2000, 2000), says("resumed at"))));
  EXPECT_THAT(rolled_back(1900, 1.15), ElementsAre(is(Severity::high, 2000, 2002)));
  EXPECT_THAT(rolled_back(1900, 1.08, 0.002), IsEmpty());
  EXPECT_THAT(rolled_back(1900, 0.35), IsEmpty());
  EXPECT_THAT(rolled_back(1900, 0.2), ElementsAre(is(Severity::high, 2002, 2002)));
  EXPECT_THAT(rolled_back(0, 3), IsEmpty());  // another run, from its start
  EXPECT_THAT(rolled_back(1900, 1.4, 0.3), IsEmpty());
  EXPECT_THAT(rolled_back(1900, 1.9, 0.3), ElementsAre(within(2000, 2007)));
}

}  // namespace
}  // namespace ringtap::test
