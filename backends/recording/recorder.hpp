// Recording a run: the consumer's side of it, and the owner of its spool and its two threads.
//
//   rings ──▶ keep() ──▶ Outbox ──▶ Scribe ──▶ segments ◀── Caretaker
//   └────── the Spool ──────────┘
#pragma once

#include "consumer/consumer.hpp"
#include "recording/caretaker.hpp"
#include "recording/outbox.hpp"

namespace ringtap::recording {

// What a forked child takes over from its parent's recording.
struct Lineage {
  std::string parent;
  bool knows_of_shm_trouble = false;
  bool knows_of_disk_trouble = false;
};

class Recorder {
 public:
  using Clock = std::chrono::steady_clock;
  using Marks = std::vector<exporters::Worker::Mark>;

  // Under the runtime's lock. It touches shared memory alone, and leaves the disk to its threads. The
  // options' directories are absolute.
  Recorder(const Options& options, const core::RingSettings& rings, core::ExperimentId experiment,
           const Lineage& lineage);
  ~Recorder();

  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  std::shared_ptr<core::RunMemory> memory() const noexcept { return spool_; }

  // Also in the child of a fork(), where nothing else here may be called.
  Lineage lineage() const;

  // For the consumer.

  // The drain's keeper.
  void keep(std::span<const Record> records, std::size_t events, const core::Drain& drain) noexcept;
  // An event of ringtap's own. Returns whether there was room.
  bool keep_own(std::span<const Record> event) noexcept;
  void keep_tick(Record tick, bool raises_anomaly, const core::Consumer& consumer) noexcept;
  // Ends the stream. What comes after is ignored.
  void close() noexcept;

  // From any thread.

  // Reached when all that was kept is written, with all that dead children have left.
  void flush(Marks& marks) const;
  bool is_failing() const noexcept { return outbox_->is_failing; }
  std::uint64_t unrecorded() const noexcept { return outbox_->unrecorded; }

  // Under Overflow::block the consumer waits for a stalled disk. That ends at this deadline, and once a
  // stall has lasted Monitor::default_timeout while an Impatience lives.
  void give_up_at(Clock::time_point deadline) noexcept { deadline_.store(deadline); }

  class Impatience {
   public:
    explicit Impatience(Recorder& recorder) noexcept : count_{recorder.impatient_} { ++count_; }
    ~Impatience() { --count_; }
    Impatience(const Impatience&) = delete;
    Impatience& operator=(const Impatience&) = delete;

   private:
    std::atomic<int>& count_;
  };

 private:
  bool make_room(std::uint64_t records) noexcept;
  bool wait_for_room(std::uint64_t records) noexcept;
  bool has_waited_enough(Clock::time_point since) const noexcept;
  void push(std::span<const Record> records) noexcept;
  void push_tick(Record tick) noexcept;

  const Overflow overflow_;
  const bool knew_of_disk_trouble_;
  Properties properties_;
  const std::shared_ptr<Spool> spool_;
  const std::shared_ptr<Outbox> outbox_;
  const std::shared_ptr<Caretaker> caretaker_;
  std::optional<exporters::Worker> caretakers_thread_;
  std::optional<exporters::Worker> scribes_thread_;

  std::atomic<Clock::time_point> deadline_{Clock::time_point::max()};
  std::atomic<int> impatient_{0};
  std::atomic<bool> is_closed_{false};

  // The consumer's own.
  Drained state_;
  Shortfall told_;               // by the last tick in the outbox
  std::uint64_t ticked_at_ = 0;  // the position after it
  unsigned children_ = 0;
  bool is_discarding_ = false;
  bool has_warned_ = false;
};

}  // namespace ringtap::recording
