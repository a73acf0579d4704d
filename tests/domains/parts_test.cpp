// A step's parts: which slowdowns they tell, and how soon.
#include <random>

#include "support/support.hpp"

namespace ringtap {
namespace {

// Steps of 20 ms, of which 1 is for data.
class StepParts : public testing::Test {
 protected:
  void train(double seconds, double pace = 1, double extra_for_data = 0) {
    for (const double end = now_ + seconds; now_ < end; ++step_) {
      const auto took = [&](double milliseconds) {
        const std::chrono::duration<double, std::milli> length{milliseconds * noise_(random_)};
        now_ += length.count() / 1000;
        return Duration{length};
      };
      const training::Parts parts{took(pace + extra_for_data),
                                  took(6 * pace),
                                  took(10 * pace),
                                  took(2 * pace),
                                  took(0),
                                  took(pace),
                                  step_};
      replay_.emit(parts, std::llround(now_ * 1e9));
    }
  }

  std::vector<Anomaly> anomalies() { return replay_.snapshot().anomalies; }

  test::Replay replay_;
  std::mt19937_64 random_{1};
  std::lognormal_distribution<double> noise_{0, 0.05};
  double now_ = 1e6;
  std::int64_t step_ = 0;
};

TEST_F(StepParts, AMachineWhosePaceComesAndGoesIsQuietAndHidesNoLaterFault) {
  for (const double pace : {1.0, 1.5, 1.0, 1.3, 1.7, 1.0}) train(15, pace);
  EXPECT_THAT(anomalies(), testing::IsEmpty());
  train(1.5, 1, 10);
  ASSERT_EQ(anomalies().size(), 1);
  EXPECT_EQ(anomalies()[0].series, "training.step_time");
  EXPECT_EQ(anomalies()[0].evidence.at(0).name, "training.parts.data");
  EXPECT_NEAR(anomalies()[0].value, 0.030, 0.001);
  train(200, 1, 10);
  EXPECT_EQ(anomalies().size(), 1);
}

TEST_F(StepParts, ASlowerPaceThatLastsIsToldAfterAMinuteAndADoubledOneAtOnce) {
  train(20);
  train(50, 1.3);
  EXPECT_THAT(anomalies(), testing::IsEmpty());
  train(20, 1.3);
  ASSERT_EQ(anomalies().size(), 1);
  EXPECT_THAT(anomalies()[0].message, testing::StartsWith("training.step_time has slowed"));
  train(3, 5);
  EXPECT_EQ(anomalies().back().severity, Severity::critical);
}

TEST_F(StepParts, APartThatDoublesAndCostsLittleIsNoNews) {
  train(20);
  train(20, 1, 1.5);
  EXPECT_THAT(anomalies(), testing::IsEmpty());
}

}  // namespace
}  // namespace ringtap
