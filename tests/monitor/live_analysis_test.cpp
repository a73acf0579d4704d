// Real training runs: a live Monitor finds what `ringtap analyze` finds.
#include <fstream>

#include "support/support.hpp"

namespace ringtap {
namespace {

auto verdict_of(const Anomaly& a) {
  return std::tuple{a.kind,  a.severity,     a.row,           a.step,
                    a.value, a.expected.low, a.expected.high, a.confidence};
}

TEST(LiveAnalysis, ARealRunRaisesTheSameAnomaliesLiveAsFromItsFile) {
  REQUIRE_TEST_DATA();
  const std::filesystem::path path = *test::data_folder() / "training" / "pythia-160m-seed4.csv";
  const Snapshot from_file = analyze(path);

  std::vector<Anomaly> live;
  Monitor monitor{Options{.overflow = Overflow::block}};
  const auto alert = monitor.on_anomaly([&](const Anomaly& anomaly) { live.push_back(anomaly); });
  std::ifstream file{path};
  std::string header;
  std::getline(file, header);
  std::int64_t step = 0;
  char comma = 0;
  for (double loss = 0; file >> step >> comma >> loss;)
    RINGTAP_EMIT(training::Step{.step = step, .loss = loss});
  monitor.flush();

  EXPECT_THAT(live,
              testing::Contains(testing::Field(
                  &Anomaly::step, testing::Optional(testing::AllOf(testing::Ge(1300), testing::Le(1325))))));
  ASSERT_EQ(live.size(), from_file.anomalies.size());
  for (std::size_t i = 0; i != live.size(); ++i) {
    EXPECT_EQ(live[i].series, "training.step.loss");
    EXPECT_EQ(verdict_of(live[i]), verdict_of(from_file.anomalies[i]));
  }
  const Snapshot snapshot = monitor.snapshot();
  EXPECT_NEAR(snapshot.find("training.step.loss")->total.stddev, from_file.find("loss")->total.stddev, 1e-12);
  EXPECT_EQ(snapshot.find("training.step.loss")->total.p99, from_file.find("loss")->total.p99);
}

TEST(LiveAnalysis, ACallbackIsToldWithoutAFlushAndMayTakeASnapshot) {
  Monitor monitor{Options{.name = "exp"}};
  std::promise<std::pair<Anomaly, Snapshot>> told;
  const auto alert = monitor.on_anomaly([&](const Anomaly& anomaly) {
    told.set_value({anomaly, monitor.snapshot()});
  });
  const std::vector<double> curve = test::loss_curve(700, 1);
  for (std::size_t step = 0; step != curve.size(); ++step)
    RINGTAP_EMIT(training::Step{.step = step, .loss = curve[step]});
  RINGTAP_EMIT(training::Step{.step = 700, .loss = 9});

  const auto [anomaly, snapshot] = told.get_future().get();
  EXPECT_EQ(anomaly.step, 700);
  EXPECT_EQ(anomaly.labels, (Labels{{"experiment", "exp"}}));
  EXPECT_TRUE(anomaly.time.has_value());
  EXPECT_EQ(snapshot.anomalies.size(), 1);
  EXPECT_EQ(snapshot.training.at(0).final_loss, 9);
}

}  // namespace
}  // namespace ringtap
