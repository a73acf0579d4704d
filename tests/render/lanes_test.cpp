#include "render/lanes.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include <gmock/gmock.h>

namespace ringtap::render {
namespace {

// In the order of their ends, on a coarse clock, so that many times are equal.
std::vector<Stretch> random_spans(std::uint64_t seed) {
  std::mt19937_64 random{seed};
  std::vector<Stretch> spans(300);
  for (Stretch& span : spans) {
    span.start = 100 + static_cast<std::int64_t>(random() % 500) * (1 + static_cast<std::int64_t>(seed % 10));
    span.end = span.start + static_cast<std::int64_t>(random() % (random() % 4 == 0 ? 300 : 10));
  }
  std::ranges::stable_sort(spans, {}, &Stretch::end);
  return spans;
}

TEST(Lanes, ScopesOfOneLaneAreApartOrInsideEachOther) {
  for (std::uint64_t seed = 0; seed != 30; ++seed) {
    Nesting lanes;
    std::map<std::size_t, std::vector<Stretch>> placed;
    for (Stretch span : random_spans(seed)) {
      std::vector<Stretch>& lane = placed[lanes.place(span)];
      ASSERT_LE(span.start, span.end) << seed;
      for (const Stretch& earlier : lane)
        ASSERT_TRUE(earlier.end <= span.start || span.start < earlier.start) << seed;
      lane.push_back(span);
    }
  }
}

TEST(Lanes, AThreadsLaneRefusesAScopeThatOverlapsAnotherAndGoesOn) {
  NestedLane lane;
  const auto fits = [&](Stretch span) { return lane.place(span); };
  EXPECT_TRUE(fits({100, 200}));
  EXPECT_FALSE(fits({150, 300}));
  EXPECT_TRUE(fits({50, 400}));
}

TEST(Lanes, RequestsOfOneLaneNeverOverlapAndLanesAreUsedAgain) {
  for (std::uint64_t seed = 0; seed != 30; ++seed) {
    SideBySide lanes;
    std::map<std::size_t, std::int64_t> ends;
    for (const Stretch& span : random_spans(seed))
      ASSERT_LE(std::exchange(ends[lanes.place(span)], span.end), span.start);
    EXPECT_LT(ends.size(), 60U);
  }
}

}  // namespace
}  // namespace ringtap::render
