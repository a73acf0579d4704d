// The hand-off to a backend: in order, bounded, and with every loss counted.
#include "export/backend_thread.hpp"

#include <future>

#include <gmock/gmock.h>

namespace ringtap::exporters {
namespace {

using namespace std::chrono_literals;

struct Seen {
  std::vector<std::uint64_t> numbers;
  std::uint64_t lost = 0;
};

class TestBackend final : public Backend {
 public:
  TestBackend(Seen& seen, std::function<void()> before_write)
      : seen_{seen}, before_write_{std::move(before_write)} {}

  void write(std::span<const detail::Record> records) override {
    before_write_();
    for (const detail::Record& record : records) seen_.numbers.push_back(record.time);
  }
  void lost(std::uint64_t events) override { seen_.lost += events; }
  void flush() override {}

 private:
  Seen& seen_;
  std::function<void()> before_write_;
};

void append_numbers(BackendThread& thread, std::uint64_t count) {
  for (detail::Record record{}; record.time != count; ++record.time) thread.append({&record, 1});
}

auto in(std::chrono::nanoseconds time) { return std::chrono::steady_clock::now() + time; }

TEST(BackendThread, AStalledBackendHoldsABoundedQueueAndIsToldWhatItMissed) {
  Seen seen;
  std::promise<void> resume;
  BackendThread thread{"test", std::make_unique<TestBackend>(
                                   seen, [resumed = resume.get_future().share()] { resumed.wait(); })};
  constexpr std::uint64_t room = BackendThread::max_blocks * BackendThread::block_records;
  append_numbers(thread, room + 500);
  const Worker::Mark mark = thread.flush();
  EXPECT_FALSE(mark.wait_until(in(1ms)));

  resume.set_value();
  ASSERT_TRUE(mark.wait_until(in(1min)));
  EXPECT_EQ(seen.numbers.size(), room);
  EXPECT_TRUE(std::is_sorted(seen.numbers.begin(), seen.numbers.end()));
  EXPECT_EQ(seen.lost, 500);
}

TEST(BackendThread, AWriteThatThrowsCostsItsBlockAlone) {
  Seen seen;
  BackendThread thread{"test", std::make_unique<TestBackend>(seen, [writes = 0]() mutable {
                         if (++writes == 2) throw std::runtime_error{"a test backend failed on purpose"};
                       })};
  append_numbers(thread, 3 * BackendThread::block_records);
  ASSERT_TRUE(thread.flush().wait_until(in(1min)));
  EXPECT_EQ(seen.numbers.size(), 2 * BackendThread::block_records);
  EXPECT_EQ(seen.lost, BackendThread::block_records);
}

}  // namespace
}  // namespace ringtap::exporters
