// Who takes a ring's page faults: the consumer if it can, and the ring's thread otherwise.
#include <sys/mman.h>

#include <latch>
#include <thread>

#include "producer/runtime.hpp"
#include "support/support.hpp"

namespace ringtap {
namespace {

constexpr std::size_t default_records = 16'384;

std::size_t absent_pages(core::Ring& ring) {
  const std::size_t bytes = sizeof ring + ring.capacity() * sizeof(core::Record);
  std::vector<unsigned char> pages((bytes + core::page_bytes() - 1) / core::page_bytes());
  EXPECT_EQ(mincore(&ring, bytes, pages.data()), 0);
  return static_cast<std::size_t>(std::ranges::count_if(pages, [](unsigned page) { return page % 2 == 0; }));
}

class PageFaults : public testing::Test {
 protected:
  void SetUp() override {
    if (!core::RunMemory::can_fault_in())
      GTEST_SKIP() << "a ring's thread takes its page faults before Linux 5.14";
  }
};

TEST_F(PageFaults, ARingThatWasColdGetsItsPagesAgain) {
  core::RingPool pool{{default_records, 1, Overflow::drop}};
  for (int life = 0; life != 2; ++life) {
    core::Ring& ring = pool.ring(pool.acquire().value());
    pool.fault_in_next();
    EXPECT_EQ(absent_pages(ring), 0);
    pool.release(0);
    pool.trim();
  }
}

TEST_F(PageFaults, ACrowdsRingsAreFaultedInOneARoundAndKeepWhatWasWritten) {
  core::RingPool pool{{default_records, 3, Overflow::drop}};
  for (core::RingIndex index = 0; index != 3; ++index) {
    ASSERT_EQ(pool.acquire(), index);
    pool.ring(index).at(1000).time = 7;
  }
  EXPECT_TRUE(pool.fault_in_next());
  EXPECT_TRUE(pool.fault_in_next());
  EXPECT_FALSE(pool.fault_in_next());
  for (core::RingIndex index = 0; index != 3; ++index) {
    EXPECT_EQ(absent_pages(pool.ring(index)), 0);
    EXPECT_EQ(pool.ring(index).at(1000).time, 7);
  }
}

TEST_F(PageFaults, ALargeRingIsNotLeftToTheConsumer) {
  core::RingPool pool{{8 * default_records, 8, Overflow::drop}};
  EXPECT_EQ(absent_pages(pool.ring(pool.acquire().value())), 0);
}

TEST_F(PageFaults, PrepareThreadTakesThemAllThoughTheConsumerIsBusy) {
  Monitor monitor;
  const test::StalledConsumer stalled{monitor};
  std::latch all_hold_a_ring{4};
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] {
      prepare_thread();
      EXPECT_EQ(absent_pages(*detail::producer.ring), 0);
      all_hold_a_ring.arrive_and_wait();
    }};
  }
}

TEST_F(PageFaults, TheConsumerTakesThoseOfAThreadThatHasEmitted) {
  const Monitor monitor;
  RINGTAP_VALUE("v", 1);
  test::wait_until([] { return absent_pages(*detail::producer.ring) == 0; });
  EXPECT_EQ(monitor.counts().emitted, 1);
}

}  // namespace
}  // namespace ringtap
