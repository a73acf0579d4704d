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
#include "core/encode.hpp"

namespace ringtap::core {

struct ConsumerSettings {
  ExperimentId experiment = 0;
  std::chrono::nanoseconds max_nap{};
};

class Consumer {
 public:
  // Gets the stream: batches of events in time order, and a tick after each drain.
  using Feed = std::function<void(std::span<const Record>)>;

  // `persist` gets each batch before its slots in the rings are released.
  Consumer(boost::intrusive_ptr<RingPool> pool, const ConsumerSettings& settings, Feed feed,
           Drain::BatchHandler persist = {});

  // The consumer thread's body. Returns after stop(), when all that was emitted before has been fed.
  // It calls `at_end` after the last feed.
  void run(const std::function<void()>& at_end) noexcept;
  void stop() noexcept;
  bool wait_for_end(std::chrono::steady_clock::time_point deadline) const;

  // For a feed that will never return, as a handler has called exit(): takes what is left in the rings.
  void drain_from_within_feed() noexcept {
    drain_.run(read_clocks());
    settle();
  }

  // Runs `task` on the consumer thread, once all that was emitted before this call has been fed. Called on
  // that thread itself, or after run() has returned, it runs `task` at once.
  // Throws what the task throws. Returns false if the deadline passes first: the task may still run.
  bool post(std::function<void()> task, std::optional<std::chrono::steady_clock::time_point> deadline = {});

  bool is_this_thread() const noexcept;

  // From any thread, without waiting. Once run() has drained for the last time, they stay as they are: an
  // emit that was under way by then counts as one that came after the end.
  Counts counts() const noexcept;
  std::uint64_t dropped_in_rings() const noexcept { return pool_->counts().dropped; }
  std::uint64_t dropped_outside_rings() const noexcept;

  // For use within `feed` and `persist`.
  const Drain& drain() const noexcept { return drain_; }

 private:
  void look_for_pause(std::int64_t now, std::chrono::nanoseconds napped) noexcept;
  std::uint64_t drain_rings(std::chrono::nanoseconds napped = {}) noexcept;
  void settle() noexcept;
  void run_tasks() noexcept;
  void tick(bool settles, Pause pause = {}) noexcept;
  static std::uint64_t take_dropped_work() noexcept;
  bool feed(std::span<const Record> records) noexcept;
  void run_maintenance() noexcept;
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
  std::recursive_mutex after_end_;  // serialises tasks once the thread has ended

  mutable std::atomic<std::uint64_t> most_emitted_{0};  // that counts() has returned
  std::atomic<std::uint64_t> delivered_{0};
  std::atomic<std::uint64_t> failed_{0};  // events in batches that the feed threw on

  static constexpr std::uint64_t not_yet = ~std::uint64_t{0};
  std::atomic<std::uint64_t> final_drops_{not_yet};

  std::int64_t last_awake_;  // CLOCK_MONOTONIC, when it last looked for a pause, plus its work on tasks since
  std::int64_t next_maintenance_ = 0;
  std::int64_t next_count_ = 0;
  std::uint64_t counted_drops_ = 0;  // which ticks carry
  bool warned_of_drops_ = false;
  bool warned_of_rings_ = false;
  bool warned_of_failure_ = false;
};

}  // namespace ringtap::core
