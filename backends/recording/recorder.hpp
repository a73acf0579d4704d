// Recording a run: the consumer's side of it, and the owner of its spool and its two threads.
//
//   rings ──▶ record() ──▶ Outbox ──▶ RecordingSink ──▶ segments ◀── Maintenance
//   └─────── the Spool ───────────┘
#pragma once

#include "consumer/consumer.hpp"
#include "recording/maintenance.hpp"
#include "recording/outbox.hpp"
#include "sinks/sink_thread.hpp"

namespace ringtap::recording {

// What a forked child takes over from its parent's recording.
struct ParentRecording {
  std::string id;
  bool knows_of_shm_trouble = false;
  bool knows_of_disk_trouble = false;
};

class Recorder {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::seconds longest_limited_wait{10};

  // Under the runtime's lock. It touches shared memory alone, and leaves the disk to its threads. The
  // options' directories are absolute.
  Recorder(const Options& options, const core::RingSettings& rings, core::ExperimentId experiment,
           const ParentRecording& parent);
  ~Recorder();

  std::shared_ptr<core::RunMemory> memory() const noexcept { return spool_; }

  // Also in the child of a fork(), where nothing else here may be called.
  ParentRecording as_parent() const;

  // For the consumer.

  // Each batch, before the drain releases its slots.
  void record(std::span<const Record> records, std::size_t events, const core::Drain& drain) noexcept;
  // An event of ringtap's own. Returns whether there was room.
  bool record_own(std::span<const Record> event) noexcept;
  void record_tick(const Record& tick, bool raises_anomaly, const core::Consumer& consumer) noexcept;
  // Once. It runs on the thread that may take long.
  void run_after_recovery(Maintenance::Job job) noexcept;
  // Ends the stream. What comes after is ignored.
  void close() noexcept;

  // From any thread.

  // Reached when all that was recorded is written, with all that dead children have left.
  void flush(sinks::Marks& marks) const;
  bool is_failing() const noexcept { return outbox_->is_failing; }
  std::uint64_t unrecorded() const noexcept { return outbox_->unrecorded; }

  // Under Overflow::block the consumer waits for a stalled disk. That ends at this deadline, and once a
  // stall has lasted longest_limited_wait while a WaitLimit lives.
  void give_up_at(Clock::time_point deadline) noexcept { deadline_.store(deadline); }

  class WaitLimit {
   public:
    explicit WaitLimit(Recorder& recorder) noexcept : count_{recorder.wait_limits_} { ++count_; }
    ~WaitLimit() { --count_; }
    WaitLimit(const WaitLimit&) = delete;
    WaitLimit& operator=(const WaitLimit&) = delete;

   private:
    std::atomic<int>& count_;
  };

 private:
  bool make_room(std::uint64_t records) noexcept;
  bool wait_for_room(std::uint64_t records) noexcept;
  bool has_waited_enough(Clock::time_point since) const noexcept;
  void push(std::span<const Record> records) noexcept;
  void push_tick(const Record& plain) noexcept;

  const Overflow overflow_;
  const bool has_reserves_;
  const bool knew_of_disk_trouble_;
  Properties properties_;
  const std::shared_ptr<Spool> spool_;
  const std::shared_ptr<Outbox> outbox_;
  const std::shared_ptr<Maintenance> maintenance_;
  std::shared_ptr<sinks::SinkThread> maintenance_thread_;
  std::optional<sinks::SinkThread> writer_thread_;

  std::atomic<Clock::time_point> deadline_{Clock::time_point::max()};
  std::atomic<int> wait_limits_{0};
  std::atomic<bool> is_closed_{false};

  // The consumer's own.
  Drained state_;
  Shortfall ticked_shortfall_;   // in the last tick in the outbox
  std::uint64_t ticked_at_ = 0;  // the position after it
  unsigned children_ = 0;
  Clock::duration waited_in_burst_{};
  bool is_discarding_ = false;
  bool has_warned_ = false;
};

}  // namespace ringtap::recording
