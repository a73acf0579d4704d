// Bursts that are larger than a ring, and events that race with the end of a run.
#include <latch>
#include <thread>

#include "producer/reserves.hpp"
#include "support/support.hpp"

namespace ringtap {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t default_ring = 16'384;

struct Piece {
  Int thread{};
  Int number{};
  Text padding{};

  static constexpr auto schema() {
    return describe("test.piece", field::attribute<&Piece::thread>("thread"),
                    field::attribute<&Piece::number>("number"), field::attribute<&Piece::padding>("padding"));
  }
};

// Every seventh takes three records.
std::string_view padding_of(std::int64_t number) {
  static const std::string text(120, 'x');
  return number % 7 == 0 ? std::string_view{text} : "";
}

void emit_pieces(std::int64_t thread, std::int64_t from, std::int64_t to) {
  for (std::int64_t number = from; number != to; ++number)
    RINGTAP_EMIT(Piece{thread, number, padding_of(number)});
}

class Bursts : public testing::Test {
 protected:
  void take(const Piece& piece) {
    std::int64_t& next = next_.at(static_cast<std::size_t>(piece.thread.value()));
    is_intact_ &= piece.number.value() >= next && piece.padding.value() == padding_of(piece.number.value());
    next = piece.number.value() + 1;
    ++seen_;
  }

  std::array<std::int64_t, 16> next_{};
  std::uint64_t seen_ = 0;
  bool is_intact_ = true;
  Monitor monitor_;
  const Subscription handler_ = monitor_.attach<Piece>([this](const Piece& piece) { take(piece); });
};

TEST_F(Bursts, AHundredThousandEventsLoseNoneThoughNothingIsDrainedMeanwhile) {
  for (std::int64_t burst = 0; burst != 2; ++burst) {
    const test::StalledConsumer stalled{monitor_};
    emit_pieces(0, burst * 100'000, (burst + 1) * 100'000);
    EXPECT_EQ(monitor_.counts().emitted, (burst + 1) * 100'001);
  }
  ASSERT_EQ(monitor_.flush(1min), Status::ok);
  EXPECT_EQ(std::tuple(seen_, is_intact_, monitor_.counts().dropped), std::tuple(200'000, true, 0));
}

TEST_F(Bursts, PastTheReserveEventsAreDroppedAndCounted) {
  constexpr std::uint64_t room = default_ring + core::Reserves::capacity;
  {
    const test::StalledConsumer stalled{monitor_};
    for (std::uint64_t number = 0; number != room + 5; ++number) RINGTAP_SAMPLE("burst", 1);
  }
  ASSERT_EQ(monitor_.flush(1min), Status::ok);
  EXPECT_EQ(monitor_.counts().dropped, 5);
  EXPECT_EQ(monitor_.snapshot().series.at(0).total.count, room);
}

TEST_F(Bursts, MoreThreadsThanReservesKeepTheirOrderAndEveryEventIsDeliveredOrCounted) {
  constexpr std::int64_t threads = core::Reserves::count + 2;
  constexpr std::int64_t each = test::is_sanitized ? 20'000 : 60'000;
  {
    std::optional<test::StalledConsumer> stalled{monitor_};
    std::latch spilling{threads};
    std::vector<std::jthread> all;
    for (std::int64_t thread = 0; thread != threads; ++thread) {
      all.emplace_back([&, thread] {
        emit_pieces(thread, 0, 14'000);
        spilling.arrive_and_wait();
        for (std::int64_t from = 14'000; from != each; from += 1000, std::this_thread::sleep_for(1ms))
          emit_pieces(thread, from, from + 1000);
      });
    }
    spilling.wait();
    stalled.reset();
  }
  ASSERT_EQ(monitor_.flush(1min), Status::ok);
  const Counts counts = monitor_.counts();
  EXPECT_TRUE(is_intact_);
  EXPECT_GT(counts.dropped, 0);
  EXPECT_EQ(counts.emitted, threads * each + 1);
  EXPECT_EQ(seen_ + counts.dropped, threads * each);
}

TEST_F(Bursts, AThreadThatEmitsAfterAnotherHasSpilledComesAfterIt) {
  std::vector<std::int64_t> threads;
  const auto order =
      monitor_.attach<Piece>([&](const Piece& piece) { threads.push_back(piece.thread.value()); });
  {
    const test::StalledConsumer stalled{monitor_};
    emit_pieces(0, 0, 40'000);
    std::jthread{emit_pieces, 1, 0, 10}.join();
  }
  ASSERT_EQ(monitor_.flush(1min), Status::ok);
  EXPECT_EQ(threads.size(), 40'010);
  EXPECT_TRUE(std::ranges::is_sorted(threads));
}

TEST(Stopping, EmitsThatRaceWithItLeaveCountsThatAddUpAndStay) {
  for (int round = 0; round != (test::is_sanitized ? 20 : 200); ++round) {
    Monitor monitor{
        Options{.overflow = round % 2 == 0 ? Overflow::drop : Overflow::block, .ring_bytes = 4096}};
    Counts at_stop;
    {
      const auto emit = [](const std::stop_token& stop) {
        while (!stop.stop_requested()) RINGTAP_VALUE("racing", 1);
      };
      const std::array threads{std::jthread{emit}, std::jthread{emit}};
      test::wait_until([&] { return monitor.counts().emitted > 100; });
      ASSERT_EQ(monitor.stop(1min), Status::ok);
      at_stop = monitor.counts();
    }
    ASSERT_EQ(at_stop.emitted, at_stop.delivered + at_stop.dropped);
    ASSERT_EQ(monitor.counts().emitted, at_stop.emitted);
    ASSERT_EQ(monitor.snapshot().series.at(0).total.count, at_stop.delivered);
  }
}

}  // namespace
}  // namespace ringtap
