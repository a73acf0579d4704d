// A request's score against those just before it.
#include "detect/peers.hpp"

#include <random>

#include <gtest/gtest.h>

#include "detect/numbers.hpp"

namespace ringtap::detect {
namespace {

TEST(Peers, AreTheLatestScoresInOrderWithTheirMedianAndSpread) {
  constexpr std::size_t scores_per_median = 8;
  for (const unsigned distinct_times : {1U, 3U, 100'000U}) {
    std::mt19937 random{1};
    Peers peers;
    std::vector<double> scores;
    std::size_t compared = 0;
    while (scores.size() != 1000) {
      const auto score = peers.add(static_cast<double>(1 + random() % distinct_times), 0, 0, false);
      if (!score) continue;
      std::vector<double> latest(scores.end() - std::min<std::ptrdiff_t>(std::ssize(scores), peer_count),
                                 scores.end());
      std::ranges::sort(latest);
      if (!score->peers.empty()) {
        ASSERT_TRUE(std::ranges::equal(score->peers, latest));
        ++compared;
      }
      if (!scores.empty() && scores.size() % scores_per_median == 0) {
        const double median = median_of(latest);
        for (double& each : latest) each = std::abs(each - median);
        ASSERT_EQ(score->excess, score->value - median);
        ASSERT_EQ(score->spread, sigma_per_median_deviation * median_of(latest));
      }
      scores.push_back(score->value);
    }
    EXPECT_GT(compared, 500);
  }
}

}  // namespace
}  // namespace ringtap::detect
