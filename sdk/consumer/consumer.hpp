// The consumer's loop: drain, tick, serve requests, nap.
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <mutex>
#include <span>

#include "consumer/drain.hpp"
#include "consumer/nap.hpp"
#include "consumer/requests.hpp"

namespace ringtap::core {

struct ConsumerSettings {
  ExperimentId experiment = 0;
  std::chrono::nanoseconds max_nap{};
};

class Consumer {
 public:
  // Gets the stream: batches of events in time order, and a tick after each drain.
  using Feed = std::function<void(std::span<const Record>)>;

  Consumer(boost::intrusive_ptr<RingPool> pool, const ConsumerSettings& settings, Feed feed);

  // The consumer thread's body. Returns after stop(), when all that was emitted before has been fed.
  void run() noexcept;
  void stop() noexcept;

  // Runs `task` in turn with the feed, once all that was emitted before this call has been fed. On the
  // consumer thread, that cannot be waited for, and it runs at once; after run() has returned, too.
  // Throws what the task throws. Returns false if the deadline passes first: the task may still run.
  bool post(std::function<void()> task, std::optional<std::chrono::steady_clock::time_point> deadline = {});

  bool is_this_thread() const noexcept;

  // From any thread, without waiting.
  Counts counts() const noexcept;

 private:
  void settle() noexcept;
  void tick(bool settles) noexcept;
  bool feed(std::span<const Record> records) noexcept;
  void keep_house() noexcept;
  void report_losses() noexcept;

  const boost::intrusive_ptr<RingPool> pool_;
  const Feed feed_;
  const std::uint64_t earlier_stray_drops_;
  Drain drain_;
  NapSchedule naps_;

  RequestQueue requests_;
  std::vector<std::unique_ptr<RequestQueue::Task>> tasks_;
  std::promise<void> end_;
  const std::shared_future<void> ended_{end_.get_future()};
  std::recursive_mutex after_end_;  // takes the place of the thread in making tasks take turns

  mutable std::atomic<std::uint64_t> most_emitted_{0};  // that counts() has returned
  std::atomic<std::uint64_t> delivered_{0};
  std::atomic<std::uint64_t> failed_{0};  // events in batches that the feed threw on

  std::int64_t next_housekeeping_ = 0;
  bool warned_of_drops_ = false;
  bool warned_of_rings_ = false;
  bool warned_of_failure_ = false;
};

}  // namespace ringtap::core
