// Choosing presets, users' rules and limits, and the Analyzer.
#include "analysis/rules.hpp"

#include <random>

#include <rapidcheck.h>

#include "analysis/presets.hpp"
#include "support/support.hpp"

namespace ringtap::analysis {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Presets, GoByNameInAnySpelling) {
  const auto expect = [](Preset preset, std::initializer_list<const char*> names) {
    for (const char* name : names) EXPECT_EQ(choose_watch({name, {}}, {}, {}).preset, preset) << name;
  };
  expect(Preset::loss,
         {"loss", "Train/LOSS", "valLoss", "total_loss", "loss_step", "nll_losses", "lr_0.1 - loss"});
  expect(Preset::none, {"lr", "Learning Rate", "learningRate", "lr-Adam", "epoch", "loss_scale", "total_flos",
                        "tokens_seen"});
  expect(Preset::latency, {"step_ms", "grad_norm", "train/gradNorm", "compute_loss.duration", "Latency (p50)",
                           "eval_runtime", "TTFT"});
  expect(Preset::general, {"value", "colour", "tokens_per_step", "val_acc_epoch", "net.packet_loss",
                           "tokens_per_sec", "items"});
  EXPECT_EQ(choose_watch({"wait", {}}, {"s"}, {}).preset, Preset::latency);
}

TEST(Presets, GoByRuleThenSchemaThenName) {
  const Options options{
      .rules = {parse_rule("*=None"), parse_rule(" *.loss = zscore : 3 "), parse_rule("a.*=ratio")}};
  EXPECT_EQ(choose_watch({"lr", {}}, {"", Preset::general}, {}).preset, Preset::general);
  EXPECT_EQ(choose_watch({"loss", {}}, {"", Preset::loss}, options).preset, Preset::none);
  const Watch watch = choose_watch({"a.loss", {}}, {"", Preset::loss}, options);
  EXPECT_EQ(std::tie(watch.preset, watch.threshold, watch.ratio_limit), std::tuple(Preset::zscore, 3, 0.9));
}

TEST(Rules, ReadBackAsTheyAreSpelled) {
  for (const char* text : {"a=b=zscore:2.5", "*=latency"})
    EXPECT_THAT(spell(parse_rule(text)), ElementsAre(text));
  for (const char* text : {"a:b>1e-05:high", "a<b:p99.9>200ms:critical", "acc<-0.5:low"})
    EXPECT_THAT(spell(parse_limit(text)), ElementsAre(text));
  const Limit limit = parse_limit(" latency : P99 > 200 ms ");
  EXPECT_EQ(std::tie(limit.series, limit.quantile, limit.above, limit.unit),
            std::tuple("latency", 0.99, 200, "ms"));
}

TEST(Rules, AMistakeIsRefusedWithItsCure) {
  const auto refuses = [](auto parse, const char* text, const char* cure) {
    EXPECT_THAT([&] { parse(text); }, testing::ThrowsMessage<std::invalid_argument>(HasSubstr(cure))) << text;
  };
  refuses(parse_rule, "loss", "series=preset");
  refuses(parse_rule, "a=best", "latency");
  refuses(parse_rule, "a=zscore:0", "0.01 to 1,000");
  refuses(parse_rule, "a=ratio:80", "at most 1");
  refuses(parse_limit, "a=3", "accuracy<0.5");
  refuses(parse_limit, "a>nan", "finite");
  refuses(parse_limit, "a:p100>3", "quantile");
  refuses(parse_limit, "a>3GB", "unit");
  refuses(parse_limit, "a>3:bad", "critical");
  EXPECT_THROW(Analyzer{Options{.limits = {{"a"}}}}, std::invalid_argument);
}

TEST(Limits, OnValuesRaiseOneAnomalyAnIncidentInTheSeriesOwnUnit) {
  Analyzer analyzer{Options{.rules = {{"*", Preset::none}},
                            .limits = {parse_limit("wait*>0.2s:critical"), parse_limit("acc<0.5")}}};
  for (int step = 0; step != 200; ++step) {
    const bool is_bad = (step >= 50 && step < 70 && step % 2 == 0) || step == 150;
    analyzer.add(
        {{"wait", is_bad ? 0.21 : 0.2}, {"wait_ms", step == 9 ? 201 : 199}, {"acc", step == 3 ? 0.4 : 0.5}},
        step);
  }
  const std::vector<Anomaly> found = analyzer.snapshot().anomalies;
  ASSERT_THAT(found, ElementsAre(Field(&Anomaly::step, 3), Field(&Anomaly::step, 9),
                                 Field(&Anomaly::step, 50), Field(&Anomaly::step, 150)));
  EXPECT_EQ(found[0].message, "acc is 0.4 at step 3, under its limit of 0.5.");
  EXPECT_EQ(std::tie(found[1].kind, found[1].severity, found[1].expected.high),
            std::tuple(AnomalyKind::limit, Severity::critical, 200));
}

TEST(Limits, OnAQuantileAreRaisedWhereTheSortedWindowFirstPassesThem) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    constexpr std::size_t window = 100;
    const auto percent = *rc::gen::element<std::size_t>(10, 50, 90);
    const bool is_upper = seed % 2 == 0;
    const double bound = is_upper ? 3 : -3;
    Limit limit{"v", static_cast<double>(percent) / 100};
    (is_upper ? limit.above : limit.below) = bound;
    Analyzer analyzer{Options{.rules = {{"*", Preset::none}}, .limits = {limit}, .window = window}};
    std::vector<double> values = test::gaussian(1000, seed);
    for (std::size_t row = 0; row != values.size(); ++row) {
      values[row] += bound * static_cast<double>(row) / 400;
      const bool is_raised = !analyzer.add({{"v", values[row]}}).empty();
      std::vector sorted(&values[row + 1 - std::min(row + 1, window)], &values[row] + 1);
      sorted.resize(std::max<std::size_t>(sorted.size(), 20));
      std::ranges::sort(sorted);
      const double quantile = sorted[(sorted.size() * percent + 99) / 100 - 1];
      RC_ASSERT(is_raised == (is_upper ? quantile > bound : quantile < bound));
      if (is_raised) return;
    }
    RC_FAIL("the bound was never passed");
  }));
}

TEST(Analyzer, WithZScoreItAnswersAfterFiveSnapshotsAndAPreviewLeavesNoTrace) {
  Analyzer analyzer{Preset::zscore};
  for (const double value : {10, 12, 11, 9, 13}) {
    EXPECT_THAT(analyzer.preview({{"kernel_ms", 1000}}).anomalies, IsEmpty());
    analyzer.add({{"kernel_ms", value}, {"gpu_utilization", 0.5}});
  }
  const std::string before = to_string(analyzer.snapshot());
  const Findings findings = analyzer.preview({{"kernel_ms", 1000}, {"gpu_utilization", 0.95}}, 6);
  EXPECT_EQ(to_string(analyzer.snapshot()), before);

  ASSERT_EQ(findings.anomalies.size(), 2);
  EXPECT_NEAR(findings.anomalies[1].expected.high, 11 + 2 * std::sqrt(2.5), 1e-12);
  EXPECT_THAT(findings.patterns, testing::Contains(Field(&Pattern::type, PatternType::threshold)));
  EXPECT_EQ(analyzer.add({{"kernel_ms", 1000}}, 6).at(0).message, findings.anomalies[1].message);
}

TEST(Analyzer, FindsWhatThePipelineFinds) {
  std::vector<double> curve = test::loss_curve(3000, 1);
  curve[2000] = 9;
  Analyzer analyzer;
  test::Replay replay;
  for (std::size_t step = 0; step != curve.size(); ++step) {
    analyzer.add({{"loss", curve[step]}}, step);
    replay.value("loss", curve[step], step);
  }
  ASSERT_EQ(analyzer.snapshot().anomalies.size(), 1);
  EXPECT_EQ(analyzer.snapshot().anomalies[0].message, replay.snapshot().anomalies.at(0).message);
}

}  // namespace
}  // namespace ringtap::analysis
