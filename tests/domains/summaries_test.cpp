// The handlers of hedging, ensembles, remote calls, regularizers and stages, against independent
// computations.
#include <numeric>
#include <random>

#include <rapidcheck.h>

#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using test::agrees_with;
using test::Replay;
using Seconds = std::chrono::duration<double>;

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// Calls `emit` 1 to 200 times, with a source of random numbers and a duration.
template <class Emit>
Snapshot replay_random(std::uint64_t seed, Emit emit) {
  std::mt19937_64 random{seed};
  Replay replay;
  for (std::uint64_t left = 1 + random() % 200; left != 0; --left)
    emit(replay, random, Seconds{1us * (1 + random() % 5'000'000)});
  return replay.snapshot();
}

TEST(Summaries, OfHedging) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::vector<double> latencies;
    double backups = 0;
    double hedged = 0;
    double wins = 0;
    const HedgingSummary actual = replay_random(seed, [&](Replay& replay, auto& random, Seconds duration) {
                                    const std::uint64_t attempts = 1 + random() % (1 + seed % 3);
                                    const std::uint64_t winner = random() % attempts;
                                    for (std::uint64_t attempt = 0; attempt != attempts; ++attempt)
                                      replay.emit(hedging::Dispatch{replay.label("s"), attempt});
                                    replay.emit(hedging::Winner{replay.label("s"), winner, duration});
                                    latencies.push_back(duration.count());
                                    backups += static_cast<double>(attempts - 1);
                                    hedged += attempts > 1 ? 1 : 0;
                                    wins += winner != 0 ? 1 : 0;
                                  }).hedging.at(0);
    const auto requests = static_cast<double>(latencies.size());
    RC_ASSERT(
        std::tuple(actual.hedge_rate, actual.win_rate, actual.effectiveness, actual.extra_load) ==
        std::tuple(hedged / requests, hedged != 0 ? wins / hedged : 0, wins / requests, backups / requests));
    RC_ASSERT(agrees_with(actual.latency, latencies));
  }));
}

TEST(Summaries, OfEnsembles) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::map<std::string, std::vector<double>> members;
    std::vector<double> votes;
    std::vector<double> sizes;
    std::vector<double> consensus;
    const Snapshot actual = replay_random(seed, [&](Replay& replay, auto& random, Seconds duration) {
      const std::string member = std::to_string(random() % 3);
      replay.emit(ensemble::Infer{replay.label(member), duration});
      members[member].push_back(duration.count());
      const std::uint64_t size = 1 + random() % 9;
      const Real agreeing =
          random() % 2 == 0 ? Real{consensus.emplace_back(1 / static_cast<double>(size))} : Real{};
      replay.emit(ensemble::Vote{replay.label("majority"), 2 * duration, size, agreeing});
      votes.push_back(2 * duration.count());
      sizes.push_back(static_cast<double>(size));
    });
    RC_ASSERT(actual.ensemble_members.size() == members.size());
    for (const CallSummary& member : actual.ensemble_members)
      RC_ASSERT(member.calls == members[member.name].size() &&
                agrees_with(member.latency, members[member.name]));
    const VoteSummary& vote = actual.votes.at(0);
    RC_ASSERT(vote.votes == votes.size() &&
              vote.mean_models == sum_of(sizes) / static_cast<double>(sizes.size()));
    RC_ASSERT(agrees_with(vote.latency, votes) && agrees_with(vote.consensus, consensus));
  }));
}

TEST(Summaries, OfRemoteCalls) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::map<std::string, std::vector<double>> latencies;
    std::map<std::string, std::uint64_t> calls;
    const Snapshot actual = replay_random(seed, [&](Replay& replay, auto& random, Seconds duration) {
      const bool failed = random() % 5 == 0;
      const auto call = [&](const char* name, const auto& event, bool is_timed) {
        replay.emit(event);
        ++calls[name];
        if (is_timed && !failed) latencies[name].push_back(duration.count());
      };
      replay.emit(tinkex::SampleStart{});
      call("checkpoint_saved", tinkex::CheckpointSaved{1}, false);
      if (random() % 2 == 0)
        call("forward_backward", tinkex::ForwardBackwardStop{duration, {}, failed}, true);
      if (random() % 2 == 0) call("optim_step", tinkex::OptimStepStop{duration, {}, failed}, true);
      if (random() % 2 == 0) call("sample", tinkex::SampleStop{duration, {}, failed}, true);
      if (random() % 9 == 0) call("session_start", tinkex::SessionStart{}, false);
    });
    RC_ASSERT(actual.remote_calls.size() == calls.size());
    for (const CallSummary& each : actual.remote_calls)
      RC_ASSERT(each.calls == calls[each.name] && agrees_with(each.latency, latencies[each.name]));
    RC_ASSERT(actual.training.at(0).checkpoints == calls["checkpoint_saved"]);
  }));
}

TEST(Summaries, OfRegularizersAndTheirShareOfTheLoss) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::vector<double> values;
    std::vector<double> contributions;
    std::vector<double> losses;
    const Snapshot actual = replay_random(seed, [&](Replay& replay, auto& random, Seconds duration) {
      const double value = values.emplace_back(static_cast<double>(random() % 1000) - 200);
      const double weight = static_cast<double>(random() % 8) / 8;
      replay.emit(regularizer::ComputeStop{replay.label("l2"), weight, false, duration, value});
      replay.emit(custom_loss::Stop{duration, losses.emplace_back(900 + weight * value),
                                    contributions.emplace_back(weight * value)});
      replay.emit(regularizer::ComputeException{replay.label("l2")});
      replay.emit(custom_loss::Exception{});
      replay.emit(custom_loss::Stop{duration, std::nan(""), 1});
    });
    const RegularizerSummary& l2 = actual.regularizers.at(0);
    RC_ASSERT(l2.computations == 2 * values.size() && l2.failures == values.size());
    RC_ASSERT(agrees_with(l2.value, values) && agrees_with(l2.contribution, contributions));
    const CustomLossSummary& loss = actual.custom_losses.at(0);
    RC_ASSERT(loss.computations == 3 * values.size() && loss.failures == values.size());
    RC_ASSERT(loss.regularizer_share == sum_of(contributions) / sum_of(losses));
  }));
}

TEST(Summaries, OfStagesInAnyOrderOfTheirStartsAndEnds) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::int64_t span = 0;
    std::size_t active = 0;
    std::vector<std::pair<std::string, ExperimentStatus>> finished;
    std::map<std::string, bool> has_failed;
    const ExperimentSummary actual =
        replay_random(seed, [&](Replay& replay, auto& random, Seconds duration) {
          const std::string name = std::to_string(random() % 2);
          const std::uint64_t fate = random() % 40;  // 0 active, 1 to 9 failed
          const bool is_end_first = random() % 2 == 0;
          const std::int64_t time = 10'000'000'000 * ++span;
          if (!is_end_first) replay.emit(harness::StageStart{replay.label(name), span}, time);
          if (fate > 9)
            replay.emit(harness::StageStop{replay.label(name), duration, "fine", span},
                        time + Duration{duration}.value());
          if (fate != 0 && fate <= 9)
            replay.emit(harness::StageError{replay.label(name), "bad", duration, span},
                        time + Duration{duration}.value());
          if (is_end_first) replay.emit(harness::StageStart{replay.label(name), span}, time);
          active += fate == 0 ? 1 : 0;
          if (fate != 0)
            finished.emplace_back(name, (has_failed[name] = fate <= 9) ? ExperimentStatus::failed
                                                                       : ExperimentStatus::completed);
        }).experiment("");
    RC_ASSERT(actual.status == (has_failed["0"] || has_failed["1"] ? ExperimentStatus::failed
                                : active != 0                      ? ExperimentStatus::running
                                                                   : ExperimentStatus::completed));
    RC_ASSERT(actual.active.size() == active && actual.finished.size() == finished.size());
    for (std::size_t i = 0; i != finished.size(); ++i) {
      const StageSummary& stage = actual.finished[i];
      RC_ASSERT(std::pair(stage.name, stage.status) == finished[i]);
      RC_ASSERT(stage.result == (stage.status == ExperimentStatus::failed ? "bad" : "fine"));
      RC_ASSERT(std::abs(Seconds{stage.ended.value() - stage.started.value()}.count() -
                         stage.seconds.value()) < 1e-9);
    }
    RC_ASSERT(actual.timeline.size() == active + 2 * finished.size() &&
              std::ranges::is_sorted(actual.timeline, {}, &TimelineEntry::time));
  }));
}

TEST(Summaries, AStopWithNoStartIsAcceptedTheHistoryIsBoundedAndAnUnknownExperimentIsPending) {
  Replay replay{{.history = 2}};
  for (const char* name : {"a", "b", "c"}) replay.emit(harness::StageStop{replay.label(name)}, 5, "exp");
  const ExperimentSummary summary = replay.snapshot().experiment("exp");
  EXPECT_EQ(std::tie(summary.status, summary.stages_finished), std::tuple(ExperimentStatus::completed, 3));
  EXPECT_THAT(summary.finished, testing::ElementsAre(testing::Field(&StageSummary::name, "b"),
                                                     testing::Field(&StageSummary::seconds, std::nullopt)));
  EXPECT_EQ(replay.snapshot().experiment("another").status, ExperimentStatus::pending);
}

}  // namespace
}  // namespace ringtap
