// The consumer's parts, on made-up time: merging, clock calibration and naps.
#include "consumer/drain.hpp"

#include <cmath>

#include <gmock/gmock.h>

#include "consumer/nap.hpp"
#include "core/encode.hpp"

namespace ringtap::core {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

// Two ticks to the nanosecond.
class Draining : public testing::Test {
 protected:
  void write(std::size_t ring_number, std::uint64_t ticks, std::uint64_t tag, std::uint8_t tick_slots = 0) {
    while (rings_.size() <= ring_number) rings_.push_back(&pool_.ring(pool_.acquire().value()));
    Ring& ring = *rings_[ring_number];
    ring.at(ring.head) = {ticks, detail::value_event, 0, 0, 0, tick_slots, {tag}};
    ++ring.head;
  }

  // The tags, in the order delivered.
  std::vector<std::uint64_t> run(std::uint64_t ticks) {
    tags_.clear();
    times_.clear();
    drain_.run({ticks, static_cast<std::int64_t>(ticks / 2)});
    return tags_;
  }

  RingPool pool_{{2048, 4, Overflow::drop}};
  std::vector<Ring*> rings_;
  std::vector<std::uint64_t> tags_;
  std::vector<std::uint64_t> times_;
  ThreadTable threads_;
  Drain drain_{pool_, threads_, {0, 0}, 0, 0, [this](std::span<const Record> records, std::size_t) {
                 for (const Record& record : records) {
                   tags_.push_back(record.slots[0]);
                   times_.push_back(record.time);
                 }
               }};
};

TEST_F(Draining, RingsAreMergedByTimeAcrossBatches) {
  for (std::uint64_t i = 1; i != 2000; ++i) write(i * i % 7 % 3, 2 * i, i);
  const std::vector<std::uint64_t> tags = run(10'000);
  ASSERT_EQ(tags.size(), 1999);
  EXPECT_TRUE(std::is_sorted(tags.begin(), tags.end()));
  EXPECT_EQ(times_, tags);
  for (const Ring* ring : rings_) EXPECT_EQ(ring->tail, ring->head);
}

TEST_F(Draining, WhatIsStampedAfterTheCutoffWaitsForWhatMayHaveCausedIt) {
  write(0, 900, 1);
  write(1, 1020, 3);
  EXPECT_THAT(run(1000), ElementsAre(1));
  write(0, 1010, 2);
  EXPECT_THAT(run(2000), ElementsAre(2, 3));
}

TEST_F(Draining, AClockThatJumpsStallsNoRingAndTimeNeverGoesBackInOne) {
  write(0, 800, 1);
  write(0, 200, 2);
  write(0, 1'000'000'000, 3);
  EXPECT_THAT(run(1000), ElementsAre(1, 2));
  EXPECT_THAT(times_, ElementsAre(400, 400));
  EXPECT_THAT(run(2000), ElementsAre(3));
  write(0, 2400, 4);
  EXPECT_THAT(run(3000), ElementsAre(4));
  EXPECT_THAT(times_, ElementsAre(1200));
}

TEST_F(Draining, ASampleTakesItsThreadsLastStampOrTheLastDrainsTime) {
  run(1000);
  write(0, detail::no_stamp, 1);
  write(0, 1600, 2);
  write(0, detail::no_stamp, 3);
  run(2000);
  EXPECT_THAT(times_, ElementsAre(500, 800, 800));
}

TEST_F(Draining, SamplesOfTwoThreadsAreDealtInProportion) {
  for (int i = 0; i != 6; ++i) write(0, detail::no_stamp, 0);
  for (int i = 0; i != 3; ++i) write(1, detail::no_stamp, 1);
  EXPECT_THAT(run(1000), ElementsAre(0, 1, 0, 0, 1, 0, 0, 1, 0));
}

TEST_F(Draining, DurationsBecomeNanosecondsAndAreNeverNegative) {
  write(0, 10, 500, 0b1);
  write(0, 20, static_cast<std::uint64_t>(-500), 0b1);
  EXPECT_THAT(run(1000), ElementsAre(250, 0));
}

TEST(Calibration, IgnoresAJumpAndFollowsALastingChangeOfRate) {
  constexpr std::int64_t second = 1'000'000'000;
  ClockReading now{0, 0};
  Calibration calibration{now};
  const auto advance = [&](std::int64_t ticks) {
    now = {now.ticks + static_cast<std::uint64_t>(ticks), now.nanoseconds + second};
    calibration.observe(now);
    return calibration.between(now.ticks - 4000, now.ticks);
  };
  EXPECT_EQ(advance(2 * second), 2000);
  EXPECT_EQ(advance(3600 * second), 2000);
  EXPECT_EQ(advance(2 * second), 2000);
  EXPECT_EQ(advance(-100 * second), 2000);
  EXPECT_EQ(calibration.time_of(now.ticks - 200), now.nanoseconds - 100);
  advance(4 * second);
  EXPECT_EQ(advance(4 * second), 1000);
}

TEST(Calibration, ASpanAcrossAJumpEitherWayKeepsItsLength) {
  constexpr std::int64_t millisecond = 1'000'000;
  for (const std::int64_t jump : {7'200'000 * millisecond, 20 * millisecond, -200'000 * millisecond}) {
    ClockReading now{std::uint64_t{1} << 50U, 0};
    Calibration calibration{now};
    const auto advance = [&](std::int64_t nanoseconds, std::int64_t extra_ticks) {
      now = {now.ticks + static_cast<std::uint64_t>(2 * nanoseconds + extra_ticks),
             now.nanoseconds + nanoseconds};
      calibration.observe(now);
    };
    advance(1000 * millisecond, 0);
    const std::uint64_t start = now.ticks;
    advance(3 * millisecond, jump);
    EXPECT_EQ(calibration.between(start, now.ticks), 3 * millisecond) << jump;
    EXPECT_EQ(calibration.between(now.ticks - 4000, now.ticks), 2000) << jump;
  }
}

TEST(Naps, FollowTheRateOfEvents) {
  const auto settled_nap = [](double events_per_second) {
    NapSchedule naps{16384, 100ms};
    std::chrono::duration<double> nap = 20us;
    for (int round = 0; round != 40; ++round) {
      const auto events = static_cast<std::uint64_t>(std::ceil(events_per_second * nap.count()));
      nap = naps.next(events, std::chrono::duration_cast<std::chrono::nanoseconds>(nap));
    }
    return nap.count();
  };
  EXPECT_DOUBLE_EQ(settled_nap(0), 0.1);
  EXPECT_DOUBLE_EQ(settled_nap(1000), 0.01);
  EXPECT_NEAR(settled_nap(1e6) * 1e6, 16384.0 / 8, 10);
  EXPECT_EQ((NapSchedule{16384, 100ms}.next(8000, 1ms)), 0ns);
}

}  // namespace
}  // namespace ringtap::core
