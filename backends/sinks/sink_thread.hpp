// A sink's own thread, and the bounded queues that the consumer feeds it through.
//
// The thread does rounds: it empties the queues into the sink, flushes it if that was asked for, and polls
// it. Nobody ever joins the thread, so a sink that never returns holds up nothing but those who wait for it.
#pragma once

#include <memory>

#include <ringtap/sink.hpp>

#include "sinks/anomaly_queue.hpp"
#include "sinks/sample_queue.hpp"

namespace ringtap::sinks {

using Clock = std::chrono::steady_clock;

class SinkThread {
  struct Shared;

 public:
  // Events are copied into blocks, which come back empty through a second queue.
  static constexpr std::size_t block_records = 1024;
  static constexpr std::size_t max_blocks = 64;  // 4 MiB
  static constexpr std::size_t max_anomalies = 2048;

  // The end of a round that began after the mark was made, or the end of the thread.
  class Mark {
   public:
    bool is_reached() const noexcept;
    bool wait_until(Clock::time_point deadline) const;

   private:
    friend class SinkThread;
    std::shared_ptr<Shared> shared_;
    std::uint64_t number_ = 0;
  };

  // The first round begins at once. The events are of `catalogue`. Throws std::invalid_argument for a sink
  // that has had a thread before.
  SinkThread(std::shared_ptr<Sink> sink, Properties process, const core::Catalogue& catalogue);
  ~SinkThread() { finish(); }

  SinkThread(const SinkThread&) = delete;
  SinkThread& operator=(const SinkThread&) = delete;

  // Whether the caller is some sink's thread, which must not wait for a mark.
  static bool is_current() noexcept;

  // From any thread. What the caller wrote before is visible to the round that it brings about.

  const Sink& sink() const noexcept { return *sink_; }
  void wake() const noexcept;
  Mark ask() const noexcept;  // for a flush; after finish(), for the end
  void stop(Clock::time_point deadline) const noexcept;

  // For the consumer. None waits, and after finish() none queues anything.

  bool wants(const Anomaly& anomaly) const noexcept;  // itself, or its event
  void take(const Event& event);
  void take(const Anomaly& anomaly, Topic topic);
  void take(const analysis::Batch& batch);
  void tick(std::int64_t time);
  Mark flush();
  void finish() noexcept;  // the sink takes what is queued, and closes

 private:
  struct Block;

  void hand_over() noexcept;

  const std::shared_ptr<Sink> sink_;
  const std::shared_ptr<Shared> shared_;
  Block* filling_ = nullptr;
  std::uint64_t lost_events_ = 0;
};

using Marks = std::vector<SinkThread::Mark>;

}  // namespace ringtap::sinks
