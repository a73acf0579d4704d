// The handler of `op`: the table that it builds, and the operators that it finds slow.
#include <random>

#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;
using Microseconds = std::chrono::duration<double, std::micro>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Invoking : public testing::Test {
 protected:
  // The table has relu at 1 µs an element, from 100 to 400.
  explicit Invoking(const Options& options = {})
      : replay{options, simd::kernels(),
               std::make_shared<op::Table>(std::vector<op::Measurement>{{{"relu", "fp32", "100"}, 100},
                                                                        {{"relu", "fp32", "400"}, 400},
                                                                        {{"view", "fp32", "100"}, 1}})} {}

  void invoke(int elements, double microseconds, int times = 1, const char* name = "relu") {
    const std::string shapes = std::to_string(elements);
    for (; times != 0; --times)
      replay.emit(op::Invoke{replay.label(name), replay.label("fp32"), shapes, Microseconds{microseconds}},
                  1);
  }

  std::vector<Severity> severities() {
    std::vector<Severity> all;
    for (const Anomaly& anomaly : replay.snapshot().anomalies) all.push_back(anomaly.severity);
    return all;
  }

  test::Replay replay;
};

TEST_F(Invoking, BuildsATableOfMediansThatAColdFirstCallDoesNotSpoil) {
  invoke(7, 9000, 1, "gelu");
  invoke(7, 10, 4, "gelu");
  invoke(200, 30);
  replay.emit(op::Invoke{replay.label("view"), replay.label("fp32"), "7"});
  replay.emit(op::Invoke{replay.label("add"), replay.label("fp32"), "seven", 1us});
  const std::vector<OperatorSummary> operators = replay.snapshot().operators;
  ASSERT_EQ(operators.size(), 4);
  EXPECT_EQ(std::tuple(operators[0].calls, operators[0].predicted, operators[2].calls),
            std::tuple(5, std::nullopt, 1));
  EXPECT_NEAR(operators[1].predicted.value_or(0), 200e-6, 1e-12);
  const op::Table table = op::Table::of(operators);
  ASSERT_EQ(table.measurements().size(), 2);
  EXPECT_NEAR(table.look_up({"gelu", "fp32", "7"}).latency_us, 10, 0.1);
  EXPECT_EQ(table.look_up({"relu", "fp32", "200"}).latency_us, 30);
}

TEST_F(Invoking, OneShapeThatStaysSlowIsOneAnomalyUntilItHasRecovered) {
  replay.emit(training::Step{.step = 12});
  const auto steps = [&](int count, double slow_microseconds) {
    for (; count != 0; --count) {
      invoke(100, 100);
      invoke(200, slow_microseconds);
    }
  };
  steps(10, 200);
  steps(500, 600);
  const Snapshot snapshot = replay.snapshot();
  ASSERT_EQ(snapshot.anomalies.size(), 1);
  const Anomaly& anomaly = snapshot.anomalies[0];
  EXPECT_EQ(std::tuple(anomaly.kind, anomaly.row, anomaly.step, anomaly.value),
            std::tuple(AnomalyKind::slow, 29, 12, 600e-6));
  EXPECT_NE(snapshot.find(anomaly.series, anomaly.labels), nullptr);
  EXPECT_THAT(anomaly.message,
              HasSubstr("relu fp32 200 took 600 µs at step 12, where the table predicts 200 µs"));
  steps(100, 200);
  steps(5, 1200);
  EXPECT_THAT(severities(), ElementsAre(Severity::medium, Severity::high));
}

TEST_F(Invoking, AShapeThatWasSlowAndIsGoneHidesNoOther) {
  invoke(100, 300, 5);
  invoke(200, 200, 10);
  invoke(200, 1800, 5);  // much worse
  invoke(300, 300, 2000);
  invoke(300, 900, 5);
  EXPECT_THAT(severities(), ElementsAre(Severity::medium, Severity::high, Severity::medium));
}

TEST(OperatorTable, ExperimentsCountByTheirCalls) {
  const auto summary = [](const char* experiment, std::uint64_t calls, double seconds) {
    return OperatorSummary{experiment, "relu", "fp32", "8", calls, {.count = calls, .p50 = seconds}, {}};
  };
  EXPECT_EQ(op::Table::of({summary("warm-up", 1, 1e-2), summary("main", 1000, 1e-5)})
                .measurements()
                .at(0)
                .latency_us,
            10);
}

TEST_F(Invoking, ShapesThatNeverRecurAreJudgedTogether) {
  for (int elements = 101; elements != 300; ++elements) invoke(elements, 3 * elements);
  EXPECT_THAT(severities(), ElementsAre(Severity::medium));
}

TEST_F(Invoking, ASingleCallIsNewsOnlyIfItIsFarWorseThanTheLast) {
  for (const double microseconds : {900, 3000, 4000, 3500, 20'000}) {
    invoke(100, microseconds);
    invoke(100, 100, 10);
  }
  EXPECT_THAT(severities(), ElementsAre(Severity::low, Severity::low));
}

TEST_F(Invoking, NoiseAMixOfShapesViewsAndWhatTheTableMissesRaiseNothing) {
  std::mt19937 random{1};
  for (int call = 0; call != 20'000; ++call) {
    const int elements = call / 5000 % 2 == 0 ? 100 : 400;
    invoke(elements, elements * std::lognormal_distribution{0.0, 0.3}(random));
  }
  invoke(401, 1e6, 20);
  invoke(100, 1e6, 20, "gelu");
  invoke(100, 1e6, 20, "view");
  EXPECT_THAT(severities(), IsEmpty());
}

TEST_F(Invoking, TheirTimesFeedThePatternsOfEachGpu) {
  for (int call = 0; call != 50; ++call) invoke(9, 60'000 + 1000 * call);
  replay.emit(machine::Gpu{.gpu = replay.label("0"), .bandwidth_utilization = 0.2});
  std::vector<std::string> found;
  for (const Pattern& pattern : replay.snapshot().patterns) {
    if (pattern.series == "kernel_exec_time")
      found.push_back(pattern.hint + std::string{to_string(pattern.type)});
  }
  EXPECT_THAT(found, testing::UnorderedElementsAre("memory_access_patterncorrelation", "trend"));
}

struct InvokingPastTheCap : Invoking {
  InvokingPastTheCap() : Invoking{{.max_series = 10}} {}
};

TEST_F(InvokingPastTheCap, KeepsTheTotal) {
  for (int elements = 1; elements <= 50; ++elements) invoke(elements, 1, 2);
  const std::vector<OperatorSummary> operators = replay.snapshot().operators;
  ASSERT_EQ(operators.size(), 11);
  EXPECT_EQ(std::tuple(operators.back().op, operators.back().calls), std::tuple("(other)", 80));
}

}  // namespace
}  // namespace ringtap
