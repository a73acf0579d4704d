// When a program's silence is a stall.
#include "job/output_watch.hpp"

#include <gmock/gmock.h>

namespace ringtap::job {
namespace {

class PrintedOutput : public testing::Test {
 protected:
  // Returns the messages of that time.
  std::vector<std::string> wait(int seconds) {
    std::vector<std::string> messages;
    for (int second = 0; second != seconds; ++second) {
      for (const Anomaly& each : watch_.poll(now_ += detect::one_second)) messages.push_back(each.message);
    }
    return messages;
  }

  void print(const std::string& text) { watch_.add(0, text, now_); }

  // A line a second.
  void print_lines(const std::string& start, const std::string& end) {
    for (int line = 0; line != 20; ++line) {
      ASSERT_THAT(wait(1), testing::IsEmpty());
      print(std::string{start}.append(std::to_string(line)).append(end) + '\n');
    }
  }

  OutputWatch watch_{Options::defaults()};
  std::int64_t now_ = 1'800'000'000 * detect::one_second;
};

TEST_F(PrintedOutput, ThatStopsIsAStallAfterTheFloor) {
  print_lines("step ", " loss 2.5");
  EXPECT_THAT(wait(120), testing::IsEmpty());
  EXPECT_THAT(wait(600), testing::ElementsAre(testing::HasSubstr("silent for 2 min 1 s since step 19")));
}

TEST_F(PrintedOutput, OfOtherLinesDelaysAStallButDoesNotHideIt) {
  print_lines("step ", " loss 2.5");
  for (int minute = 0; minute != 10; ++minute) {
    EXPECT_THAT(wait(60), testing::IsEmpty());
    print("waiting for the other ranks\n");
  }
  EXPECT_THAT(wait(1), testing::SizeIs(1));
}

TEST_F(PrintedOutput, OfABarBeforeAnySeriesIsNoWorkThatCouldStall) {
  print_lines("Map: 5%|#| ", "/100 [00:01<00:19, 5.0it/s]");
  EXPECT_THAT(wait(3600), testing::IsEmpty());
}

TEST_F(PrintedOutput, InOneBurstIsNoSteadyWork) {
  for (int step = 0; step != 100; ++step) print("step " + std::to_string(step) + " loss 2.5\n");
  EXPECT_THAT(wait(3600), testing::IsEmpty());
}

TEST_F(PrintedOutput, OfAServerThatSaysItIsIdleMayStop) {
  print_lines("throughput: 90", ".5 tokens/s");
  print("throughput: 0.0 tokens/s\n");
  EXPECT_THAT(wait(3600), testing::Each(testing::Not(testing::HasSubstr("silent"))));
}

TEST_F(PrintedOutput, IsNotAwaitedWhileTheJobIsStopped) {
  print_lines("step ", " loss 2.5");
  now_ += 3600 * detect::one_second;
  EXPECT_THAT(wait(100), testing::IsEmpty());
}

}  // namespace
}  // namespace ringtap::job
