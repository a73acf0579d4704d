// The training summary.
#include <map>
#include <numeric>
#include <random>
#include <sstream>
#include <utility>

#include <rapidcheck.h>

#include "render/reports.hpp"
#include "support/support.hpp"

namespace ringtap {
namespace {

using test::Replay;
using test::second;
using training::Step;

TrainingSummary summary_of(Replay& replay) { return replay.snapshot().training.at(0); }

TEST(Training, SummarisesStepsCheckpointsAndRates) {
  Replay replay;
  const std::array losses{3.0, 1.0, 2.0, 2.5};
  for (std::int64_t i = 0; i != 4; ++i) {
    replay.emit(
        Step{.step = 10 * i, .epoch = i / 2, .loss = losses.at(static_cast<std::size_t>(i)), .tokens = 100},
        (i + 1) * second / 2);
  }
  replay.emit(training::Checkpoint{.step = 30, .val_loss = 2.7});
  const Snapshot snapshot = replay.snapshot();
  const TrainingSummary& summary = snapshot.training.at(0);
  EXPECT_EQ(summary.steps, 31);
  EXPECT_EQ(summary.highest_epoch, 1);
  EXPECT_EQ(summary.final_loss, 2.5);
  EXPECT_EQ(summary.best_loss, 1.0);
  EXPECT_EQ(summary.best_step, 10);
  EXPECT_EQ(summary.steps_per_second, 20);
  EXPECT_EQ(summary.tokens_per_second, 200);
  EXPECT_EQ(summary.checkpoints, 1);
  EXPECT_EQ(summary.recent_checkpoints.at(0).val_loss, 2.7);
  EXPECT_EQ(summary.recent_checkpoints.at(0).loss, std::nullopt);
  EXPECT_EQ(summary.recent_steps_of(1).at(0).step, 20);
  EXPECT_EQ(snapshot.find("training.step_time")->total.mean, 0.05);
  EXPECT_EQ(snapshot.find("training.tokens_per_second")->total.mean, 200);
}

TEST(Training, AMissingLossIsNeverZeroAndARatioOverNothingIs) {
  Replay replay;
  replay.emit(Step{.step = 1});
  EXPECT_EQ(summary_of(replay).best_loss, std::nullopt);
  EXPECT_EQ(summary_of(replay).steps_per_second, 0);
  replay.emit(Step{.step = 2, .loss = 5});
  replay.emit(Step{.step = 3, .loss = -std::numeric_limits<double>::infinity()});
  replay.emit(Step{.step = 4});
  EXPECT_EQ(summary_of(replay).final_loss, std::nullopt);
  EXPECT_EQ(summary_of(replay).best_loss, 5);
}

TEST(Training, StatusFollowsEachExperimentOnItsOwn) {
  Replay replay;
  replay.emit(training::Start{}, 0, "a");
  replay.emit(training::Start{}, 0, "b");
  replay.emit(training::Start{}, 0, "c");
  replay.emit(training::Stop{.epoch = 9}, 0, "b");
  replay.emit(training::Exception{"out of memory"}, 0, "c");
  replay.emit(training::Stop{}, 0, "c");
  const std::vector<TrainingSummary> runs = replay.snapshot().training;
  ASSERT_EQ(runs.size(), 3);
  EXPECT_EQ(runs[0].status, ExperimentStatus::running);
  EXPECT_EQ(runs[1].status, ExperimentStatus::completed);
  EXPECT_EQ(runs[1].highest_epoch, 9);
  EXPECT_EQ(runs[2].status, ExperimentStatus::failed);
  EXPECT_EQ(runs[2].failure, "out of memory");
}

TEST(Training, EventsThatShareAStepAreOneStep) {
  Replay replay;
  for (std::int64_t i = 0; i != 12; ++i)
    replay.emit(Step{.step = i / 4, .loss = i, .tokens = 10}, (i + 1) * second);
  const TrainingSummary summary = summary_of(replay);
  EXPECT_EQ(summary.steps, 3);
  EXPECT_EQ(summary.final_loss, 9.5);
  EXPECT_EQ(summary.recent_steps.back().tokens, 40);
  EXPECT_EQ(summary.steps_per_second, 0.25);
  EXPECT_EQ(summary.tokens_per_second, 10);
}

TEST(Training, AStepCounterThatRestartsEachEpochIsNoRollback) {
  Replay replay;
  for (int i = 0; i != 30; ++i) replay.emit(Step{.step = i % 10, .epoch = i / 10});
  EXPECT_EQ(summary_of(replay).steps, 30);
  EXPECT_EQ(summary_of(replay).rollbacks, 0);
}

TEST(Training, NorIsItWhenOnlyTheEpochEventSaysSo) {
  Replay replay;
  for (const int epoch : {0, 1, 2, 2}) {  // the last is done twice
    replay.emit(training::Epoch{epoch});
    for (int step = 0; step != 10; ++step) replay.emit(Step{.step = step});
  }
  EXPECT_EQ(summary_of(replay).steps, 30);
  EXPECT_EQ(summary_of(replay).rollbacks, 1);
  EXPECT_EQ(summary_of(replay).highest_epoch, 2);
}

TEST(Training, TheHighestEpochFallsOnlyWithARollback) {
  Replay replay;
  replay.emit(Step{.step = 1});
  replay.emit(training::Epoch{5});
  replay.emit(Step{.step = 50});
  replay.emit(training::Start{.epoch = 1});
  replay.emit(Step{.step = 51});
  EXPECT_EQ(summary_of(replay).highest_epoch, 5);
  replay.emit(Step{.step = 20, .epoch = 2});
  replay.emit(Step{.step = 10, .epoch = 1});
  EXPECT_EQ(summary_of(replay).highest_epoch, 1);
}

TEST(Training, ValuesTakeTheLatestStepOfTheirExperiment) {
  Replay replay;
  replay.emit(Step{.step = 41});
  replay.emit(Step{.step = 900}, 0, "another");
  replay.value("v", std::numeric_limits<double>::quiet_NaN());
  EXPECT_EQ(replay.snapshot().anomalies.at(0).step, 41);
}

// The oracle keeps every step. The handler keeps `history`, and must agree wherever it promises to.
TEST(Training, ARollbackSupersedesLaterStepsHoweverFarBackItsCheckpointIs) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random{seed};
    const auto history = *rc::gen::element<std::size_t>(1, 20, 5000);
    Replay replay{{.history = history}};
    std::map<std::int64_t, double> losses;
    std::vector<std::int64_t> checkpoints;
    std::uint64_t rollbacks = 0;
    std::int64_t step = 0;
    for (int i = *rc::gen::inRange(1, 3000); i != 0; --i) {
      if (step > 2 && random() % 300 == 0) {
        const bool anywhere = history == 5000;
        const std::int64_t kept = anywhere
                                      ? static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(step))
                                  : checkpoints.empty() ? 0
                                                        : checkpoints[random() % checkpoints.size()];
        if (kept < step - 1) {
          step = kept;
          losses.erase(losses.upper_bound(step), losses.end());
          std::erase_if(checkpoints, [&](std::int64_t at) { return at > step; });
          ++rollbacks;
        }
      }
      ++step;
      replay.emit(Step{.step = step,
                       .epoch = step / 100,
                       .loss = losses[step] = std::uniform_real_distribution{}(random)});
      if (random() % 70 == 0) {
        replay.emit(training::Checkpoint{.step = step});
        checkpoints.push_back(step);
      }
    }
    const TrainingSummary summary = summary_of(replay);
    const auto best =
        std::min_element(losses.begin(), losses.end(), [](auto a, auto b) { return a.second < b.second; });
    RC_ASSERT(summary.steps == losses.size());
    RC_ASSERT(summary.rollbacks == rollbacks);
    RC_ASSERT(summary.checkpoints == checkpoints.size());
    RC_ASSERT(summary.best_step.value() == best->first);
    RC_ASSERT(summary.best_loss.value() == best->second);
    RC_ASSERT(summary.final_loss.value() == losses[step]);
    RC_ASSERT(summary.highest_epoch.value() == step / 100);
    RC_ASSERT(summary.recent_steps.size() <= history);
    for (const StepSummary& recent : summary.recent_steps)
      RC_ASSERT(recent.loss.value() == losses.at(recent.step));
  }));
}

TEST(Training, RareCheckpointsOfALongRunStayExact) {
  Replay replay{{.history = 10}};
  for (int step = 1; step <= 200'000; ++step) {
    replay.emit(Step{.step = step, .loss = -step});
    if (step % 10'000 == 0) replay.emit(training::Checkpoint{.step = step});
  }
  for (int checkpoint = 190'000; checkpoint != 0; checkpoint -= 10'000) {
    replay.emit(Step{.step = checkpoint + 1, .loss = 0});
    EXPECT_EQ(summary_of(replay).best_step, checkpoint);
    EXPECT_EQ(summary_of(replay).checkpoints, checkpoint / 10'000);
  }
}

TEST(Training, ARollbackFarBackToNoCheckpointStillCountsEvenlySpacedSteps) {
  Replay replay{{.history = 10}};
  for (int i = 1; i <= 200'000; ++i)
    replay.emit(Step{.step = 5 * i, .loss = i == 1234 ? 0.5 : 1.0 - i * 1e-6});
  replay.emit(Step{.step = 5 * 77'777, .loss = 2});
  const TrainingSummary summary = summary_of(replay);
  EXPECT_EQ(summary.steps, 5 * 77'777);
  EXPECT_EQ(summary.best_step, 5 * 1234);
}

TEST(Training, StepsThatAreNotLoggedCountAndShareTheTime) {
  // A loop's own, the Trainer's with and without logging_first_step, and Lightning's.
  for (const auto& [steps, count] : std::map<std::vector<int>, std::uint64_t>{
           {{0, 10, 20, 30}, 31}, {{10, 20, 30}, 30}, {{1, 10, 20, 30}, 30}, {{49, 99, 149}, 150}}) {
    Replay replay;
    for (const int step : steps) replay.emit(Step{.step = step}, second + step * second / 4);
    EXPECT_EQ(summary_of(replay).steps, count);
    EXPECT_EQ(summary_of(replay).steps_per_second, 4);
    const Snapshot snapshot = replay.snapshot();
    EXPECT_EQ(snapshot.find("training.step_time")->total.max, 0.25);
  }
}

TEST(Training, StepsThatACheckpointLeapsOverWereNotRun) {
  Replay replay;
  for (int i = 0; i != 20; ++i) replay.emit(Step{.step = i < 10 ? i : 5000 + i}, (i + 1) * second);
  EXPECT_EQ(summary_of(replay).steps, 20);
  EXPECT_EQ(summary_of(replay).steps_per_second, 1);
}

TEST(Training, ThreadsThatTakeTheirStepsFromOneCounterAreNoRollback) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random{seed};
    Replay replay{{.history = *rc::gen::element<std::size_t>(20, 1000)}};
    const std::vector<double> losses = test::loss_curve(600, seed);
    const auto emit = [&](std::size_t step) { replay.emit(Step{.step = step, .loss = losses[step]}); };
    std::vector<std::size_t> held(*rc::gen::inRange<std::size_t>(2, 9));  // each thread's step in progress
    std::iota(held.begin(), held.end(), 0);
    for (std::size_t next = held.size(); next != losses.size(); ++next)
      emit(std::exchange(held[random() % held.size()], next));
    std::ranges::for_each(held, emit);
    RC_ASSERT(summary_of(replay).rollbacks == 0U);
    RC_ASSERT(summary_of(replay).steps == losses.size());
    RC_ASSERT(summary_of(replay).best_loss.value() == std::ranges::min(losses));
  }));
}

TEST(Training, NorAreThreadsThatEachLogTheSameStepsButARollbackAmongThemIs) {
  Replay replay;
  for (const int step : {0, 0, 1, 2, 1, 2, 3, 4, 5, 3, 4, 5}) replay.emit(Step{.step = step});
  EXPECT_EQ(std::pair(summary_of(replay).steps, summary_of(replay).rollbacks), std::pair(6UL, 0UL));
  for (int event = 12; event != 200; ++event) replay.emit(Step{.step = event / 2});
  for (int event = 40; event != 100; ++event) replay.emit(Step{.step = event / 2});
  EXPECT_EQ(std::pair(summary_of(replay).steps, summary_of(replay).rollbacks), std::pair(50UL, 1UL));
}

TEST(Training, LateStepsDoNotBlindTheDetectors) {
  Replay replay;
  const std::vector<double> noise = test::gaussian(3000, 1, 50);
  for (std::size_t i = 0; i != noise.size(); ++i)
    replay.value("load", i == 2510 ? 500 : noise[i], i % 50 < 2 ? i ^ 1U : i);
  EXPECT_THAT(replay.snapshot().anomalies, testing::Contains(testing::Field(&Anomaly::step, 2510)));
}

TEST(Training, AFailureIsOneCriticalAnomalyWithItsTextAndCtrlCIsNone) {
  Replay replay;
  replay.emit(Step{.step = 1}, 0, "earlier");
  replay.emit(Step{.step = 7});
  replay.emit(training::Exception{"out of memory"});
  replay.emit(training::Abort{.reason = "out of memory"});
  replay.emit(Step{.step = 1}, 0, "later");
  replay.emit(training::Abort{"KeyboardInterrupt", true});
  replay.pipeline().end(domains::Ending::closed);
  const Snapshot snapshot = replay.snapshot();
  ASSERT_EQ(snapshot.anomalies.size(), 1);
  EXPECT_EQ(snapshot.anomalies[0].message, "the run failed after step 7: out of memory");
  EXPECT_EQ(snapshot.worst, Severity::critical);
  const auto is = [](ExperimentStatus status) { return testing::Field(&TrainingSummary::status, status); };
  EXPECT_THAT(snapshot.training,
              testing::ElementsAre(is(ExperimentStatus::failed), is(ExperimentStatus::completed),
                                   is(ExperimentStatus::interrupted)));
}

TEST(Training, AGuardsSkipsAreCountedAndManyInARowAreCritical) {
  Monitor monitor;
  LossGuard guard;
  const auto skip = [&](int steps) {
    guard.check(2);
    for (int step = 0; step != steps; ++step) guard.check(std::numeric_limits<double>::quiet_NaN());
    return monitor.snapshot();
  };
  skip(15);
  EXPECT_EQ(skip(15).worst, std::nullopt);
  const Snapshot snapshot = skip(500);
  EXPECT_EQ(snapshot.training.at(0).skipped_steps, 530);
  EXPECT_THAT(snapshot.anomalies,
              testing::ElementsAre(testing::Field(&Anomaly::severity, Severity::critical)));
}

// Stretches of even steps with various fields, between which all that can happen to a run does.
std::vector<core::Record> eventful_run(core::Catalogue& catalogue, unsigned seed) {
  std::mt19937 random{seed};
  std::vector<core::Record> records;
  std::int64_t time = second;
  std::int64_t step = 0;
  core::ExperimentId experiment = 0;
  const auto emit = [&]<class E>(const E& event) {
    auto encoded = core::EncodedEvent::of(catalogue.add_event(detail::EventType<E>::schema), event);
    encoded.front().time = static_cast<std::uint64_t>(time);
    encoded.front().experiment = experiment;
    std::ranges::copy(encoded.records(), std::back_inserter(records));
  };
  const auto one_in = [&](unsigned count) { return random() % count == 0; };
  for (int stretch = 0; stretch != 20; ++stretch) {
    const int stride = one_in(3) ? 10 : 1;
    const auto pace = static_cast<std::int64_t>(1 + random() % 3) * second / 1000;
    const auto fields = random();
    for (auto left = random() % 400; left != 0; --left) {
      time += one_in(100) ? 0 : pace;
      step += one_in(200) ? static_cast<int>(random() % 300) - 100 : stride;
      const double noise = std::lognormal_distribution{one_in(500) ? 5.0 : 0.0, 0.05}(random);
      emit(Step{.step = step,
                .epoch = (fields & 1U) != 0 ? Int{step / 500} : Int{},
                .loss = stretch == 0   ? -1
                        : one_in(2000) ? std::nan("")
                                       : noise,
                .grad_norm = (fields & 2U) != 0 ? Real{noise} : Real{},
                .tokens = (fields & 4U) != 0 ? Int{random() % 100} : Int{}});
    }
    if (one_in(4)) emit(training::Checkpoint{.step = step});
    if (one_in(4)) emit(training::Update{.grad_norm = 1, .step = step + 1});
    if (one_in(8)) emit(training::Stop{});
    if (one_in(8)) experiment = catalogue.add_experiment(one_in(2) ? "a" : "b");
    if (one_in(2)) records.push_back(core::make_tick(time, true));
  }
  return records;
}

TEST(Training, StepsThatAreFedTogetherGiveWhatTheyDoOneByOne) {
  for (unsigned seed = 0; seed != 8; ++seed) {
    const auto outcome = [&](bool is_together) {
      Replay replay{seed == 0 ? Options{.max_series = 3} : Options{}};
      std::ostringstream out;
      replay.pipeline().tap_samples([&](const analysis::Batch& batch) {
        for (const auto& [value, step, time, order] : batch.samples)
          out << batch.index << ' ' << __builtin_bit_cast(std::uint64_t, value) << ' ' << step << ' ' << time
              << ' ' << order << '\n';
      });
      const std::vector<core::Record> records = eventful_run(replay.catalogue(), seed);
      // As in the consumer, a tick ends what is fed together.
      const core::Record* unfed = records.data();
      core::for_each_event(records, [&](const core::Record& record) {
        const core::Record* const end = &record + record.continuations + 1;
        if (!is_together || record.event == detail::tick_event || end == std::to_address(records.end()))
          replay.pipeline().feed({std::exchange(unfed, end), end});
      });
      const Snapshot snapshot = replay.snapshot();
      render::write_json(snapshot, render::JsonParts::whole, out);
      out << replay.pipeline().metrics(false).events.at("training.step") << ' '
          << replay.pipeline().last_seen();
      return out.str();
    };
    EXPECT_TRUE(outcome(true) == outcome(false)) << "seed " << seed;
  }
}

TEST(Training, AUsersHandlerGetsEachOfTheStepsThatAreFedTogether) {
  Replay replay;
  std::uint64_t seen = 0;
  replay.pipeline().dispatcher().attach({"mine", {"training.step"}, [&](const Event&) { ++seen; }});
  const std::vector<core::Record> records = eventful_run(replay.catalogue(), 1);
  replay.pipeline().feed(records);
  EXPECT_EQ(seen, std::ranges::count(records, replay.catalogue().find_builtin("training.step"),
                                     &core::Record::event));
}

TEST(Training, ThePlaceholderOfARankWithNoLossIsNone) {
  for (const double placeholder : {0.0, -1.0}) {
    Replay replay;
    replay.pipeline().mark_as_rank();
    for (int step = 0; step != 50; ++step) replay.emit(Step{.step = step, .loss = placeholder});
    const Snapshot before = replay.snapshot();
    EXPECT_EQ(before.find("training.step.loss"), nullptr);
    EXPECT_EQ(before.training.at(0).final_loss, std::nullopt);
    replay.emit(Step{.step = 50, .loss = 3});
    replay.emit(Step{.step = 51, .loss = placeholder});
    const Snapshot after = replay.snapshot();
    EXPECT_EQ(after.find("training.step.loss")->total.count, 2);
    EXPECT_EQ(after.training.at(0).best_step, 51);
  }
}

}  // namespace
}  // namespace ringtap
