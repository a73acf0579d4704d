// Which role a series gets: from a rule, a Series, a schema or its name.
#include "analysis/roles.hpp"

#include "analysis/rules.hpp"
#include "support/recordings.hpp"

namespace ringtap::analysis {
namespace {

void expect_role(SeriesRole role, Certainty certainty, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const RoleChoice choice = guess_role(SeriesName{name});
    EXPECT_EQ(to_string(choice.role), to_string(role)) << name;
    EXPECT_EQ(choice.certainty, certainty) << name;
  }
}

TEST(Roles, ComeFromWholeWordsOfTheLastPartOfAName) {
  using enum Certainty;
  expect_role(SeriesRole::loss, named,
              {"loss", "Train/Loss", "Loss/train", "total_nll", "loss_lr1e-3", "trainloss", "lm loss",
               "CrossEntropyLoss", "ce_loss", "cross_entropy", "gpt-value-run - train_loss_epoch"});
  expect_role(SeriesRole::loss, guessed, {"train/box_loss", "loss_q2", "loss/encoder"});
  expect_role(SeriesRole::validation_loss, named,
              {"val_loss", "eval/c4/CrossEntropyLoss", "testLoss", "Loss/valid"});
  expect_role(SeriesRole::validation_loss, guessed, {"val/box_loss", "eval_g0_loss", "val_loss_step"});
  expect_role(SeriesRole::auxiliary_loss, named,
              {"loss/policy_loss", "d_loss", "loss_G", "aux_loss", "kl_loss", "value loss",
               "train/entropy_loss", "discriminator/loss", "loss/discrim", "errD"});
  expect_role(SeriesRole::error, named,
              {"perplexity", "eval_ppl", "test/wer", "val_rmse", "top1_err", "val_mean_absolute_error"});
  expect_role(SeriesRole::accuracy, named,
              {"acc", "val_accuracy", "eval_top5", "val_f1", "mIoU", "bbox/AP", "rollout/success_rate",
               "metrics/mAP50"});
  expect_role(SeriesRole::reward, named,
              {"reward", "rollout/ep_rew_mean", "EpRewMean", "charts/episodic_return"});
  expect_role(SeriesRole::gradient_norm, named, {"grad_norm", "train/gradNorm", "norm", "total_norm"});
  expect_role(SeriesRole::duration, named,
              {"step_ms", "data_time", "eval_runtime", "loss_ms", "forward.duration", "time/step_ms",
               "timing_s/reward", "timing_s/step"});
  expect_role(SeriesRole::latency, named,
              {"latency", "p99_latency_ms", "ttft", "request.duration", "total_latency"});
  expect_role(SeriesRole::throughput, named,
              {"time/fps", "tokens_per_second", "samples/s", "tok/sec", "mfu"});
  expect_role(
      SeriesRole::memory, named,
      {"memory", "gpu_mem_gb", "perf/ram_util_percent", "rss", "memory.used [MiB]", "memory_percentage"});
  expect_role(SeriesRole::counter, named,
              {"lr", "lr/pg0", "loss_scale", "epoch", "time/total_timesteps", "total_flos", "tokens_seen",
               "misc/nupdates", "total_duration"});
  expect_role(SeriesRole::higher_is_worse, named, {"error_rate", "packet_loss", "errors_per_sec"});
  expect_role(SeriesRole::lower_is_worse, named, {"success_rate", "cache_hit_rate"});
  expect_role(
      SeriesRole::gauge, erratic,
      {"loss/approxkl", "loss/policy_entropy", "train/clip_fraction", "rewards/rejected", "reward_std"});
  expect_role(SeriesRole::gauge, guessed,
              {"queue_depth", "glossary_size", "lossless", "requests_per_second", "utilization.memory [%]",
               "memory.free [MiB]", "accepted", "temp_f"});
}

struct Game {
  Real elo{};

  static constexpr auto schema() {
    return ringtap::describe("test.game", field::measurement<&Game::elo>("elo", "", SeriesRole::reward));
  }
};

std::map<std::string, std::string> roles_in(const Snapshot& snapshot) {
  std::map<std::string, std::string> roles;
  for (const SeriesSummary& series : snapshot.series)
    roles[series.name].append(to_string(series.role)).append(" ").append(to_string(series.preset));
  return roles;
}

TEST(Roles, ARuleComesBeforeASeriesOrASchemaAndARecordingKeepsAll) {
  const test::Scratch scratch;
  Options options = scratch.options();
  options.rules = {parse_rule("overruled=role:Accuracy"),
                   parse_rule("reward=general"),
                   parse_rule("wait_ms=loss"),
                   {.series = "bits", .threshold = 2, .role = SeriesRole::error}};
  const std::map<std::string, std::string> expected{
      {"test.game.elo", "reward general"}, {"held", "memory general"}, {"overruled", "accuracy general"},
      {"reward", "reward general"},        {"wait_ms", "loss loss"},   {"bits", "error loss"}};
  {
    Monitor monitor{options};
    RINGTAP_EMIT(Game{1500});
    Series{"held", {{"gpu", "0"}}, SeriesRole::memory}.record(1);
    Series{"overruled", {}, SeriesRole::memory}.record(1);
    for (const char* name : {"reward", "wait_ms", "bits"}) Series{name}.record(1);
    EXPECT_EQ(roles_in(monitor.snapshot()), expected);
  }
  EXPECT_EQ(roles_in(analyze(scratch.directory())), expected);
}

TEST(Roles, AMisspeltOneIsRefusedWithTheChoices) {
  EXPECT_THAT([] { parse_rule("elo=reward"); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("role:reward")));
  EXPECT_THAT([] { parse_rule("elo=role:score"); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("accuracy, reward")));
}

}  // namespace
}  // namespace ringtap::analysis
