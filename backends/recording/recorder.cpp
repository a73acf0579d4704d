#include "recording/recorder.hpp"

#include "core/diagnostics.hpp"
#include "core/encode.hpp"
#include "producer/runtime.hpp"
#include "recording/recording_sink.hpp"

namespace ringtap::recording {
namespace {

// Events leave this much of the outbox free, so that the tick of a flush can still say what was lost.
constexpr std::uint64_t reserve_records = 64;

// Under Overflow::drop: a few blocks' worth of the writer's time. One that is merely behind in a burst
// makes room sooner, and one that waits for its disk is not waited for.
constexpr std::chrono::milliseconds wait_under_drop{2};

// With reserves, the rings can take a longer wait, which is what a burst needs if the writer shares a core.
// It is a budget until the writer has caught up, so that a disk that stays slow holds the consumer up once.
constexpr std::chrono::milliseconds wait_in_burst{100};

// Past a shutdown's deadline, a writer that still makes progress is allowed to finish.
constexpr std::chrono::milliseconds wait_past_deadline{100};

}  // namespace

Recorder::Recorder(const Options& options, const core::RingSettings& rings, core::ExperimentId experiment,
                   const ParentRecording& parent)
    : overflow_{options.overflow},
      has_reserves_{rings.has_reserves()},
      knew_of_disk_trouble_{parent.knows_of_disk_trouble},
      properties_{config::describe_process(options, parent.id)},
      spool_{std::make_shared<Spool>(SpoolSettings{options.shm_directory, rings.records, rings.max_rings,
                                                   experiment, parent.knows_of_shm_trouble},
                                     properties_)},
      outbox_{std::make_shared<Outbox>(spool_)},
      maintenance_{std::make_shared<Maintenance>(properties_, options.shm_directory, !parent.id.empty())},
      state_{spool_->header().drained.get()},
      children_{core::Runtime::instance().children()} {
  try {
    const core::Catalogue& catalogue = core::Runtime::instance().catalogue();
    maintenance_thread_ = std::make_shared<sinks::SinkThread>(maintenance_, properties_, catalogue);
    const auto wrote = [maintenance = maintenance_, thread = maintenance_thread_](std::uint64_t segment) {
      if (maintenance->note_write(segment)) thread->wake();
    };
    writer_thread_.emplace(std::make_shared<RecordingSink>(outbox_, properties_, options.max_recording_bytes,
                                                           knew_of_disk_trouble_, wrote),
                           properties_, catalogue);
  } catch (...) {
    spool_->remove();
    throw;
  }
}

Recorder::~Recorder() { close(); }

ParentRecording Recorder::as_parent() const {
  return {std::string{text_of(properties_, key::id)}, spool_->has_warned(),
          knew_of_disk_trouble_ || is_failing()};
}

void Recorder::record(std::span<const Record> records, std::size_t events,
                      const core::Drain& drain) noexcept {
  if (is_closed_.load(std::memory_order_relaxed)) return;
  const bool has_room = make_room(records.size());
  if (has_room && state_.shortfall.unrecorded != ticked_shortfall_.unrecorded)  // marks the end of a gap
    push_tick(core::make_tick(static_cast<std::int64_t>(records.front().time), false));

  spool_->save_threads(drain.threads());
  const std::uint64_t commit = spool_->header().drained.next_commit();
  drain.for_each_new_tail([&](core::Ring& ring, std::uint64_t tail, const detail::RingWriter& writer) {
    // Recovery reads one tail and its writer, by the commit's number. Each changes while the other counts.
    ring.tail_writer = ring.next_tail_writer;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    ring.next_tail_commit.store(commit, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    ring.next_tail_writer = writer;
    // Release: for recovery, which must not find the new tail beside the number of an earlier commit.
    ring.next_tail.store(tail, std::memory_order_release);
  });
  if (has_room) {
    state_.events += events;
    push(records);
  } else {
    state_.shortfall.unrecorded += events;
    outbox_->unrecorded += events;
    push({});
  }
}

bool Recorder::record_own(std::span<const Record> event) noexcept {
  if (is_closed_.load(std::memory_order_relaxed) || !make_room(event.size())) return false;
  std::array<Record, 1 + detail::max_continuations> copy;
  std::ranges::copy(event, copy.data());
  mark_as_own(copy.front());
  push({copy.data(), event.size()});
  return true;
}

// A tick is left out if nothing has changed since the last, so an idle process writes nothing.
void Recorder::record_tick(const Record& tick, bool raises_anomaly, const core::Consumer& consumer) noexcept {
  if (is_closed_.load(std::memory_order_relaxed)) return;
  const core::Drain& drain = consumer.drain();
  state_.ticks = drain.ticks();
  state_.time = drain.time();
  state_.nanoseconds_per_tick = drain.nanoseconds_per_tick();
  state_.dropped_outside_rings = consumer.dropped_outside_rings();
  state_.shortfall.dropped = core::dropped_at(tick);
  const bool bears_on_stalls =
      core::work_dropped_at(tick) != core::dropped_work::is_known || core::pause_at(tick).end != 0;
  const bool has_news = raises_anomaly || bears_on_stalls || state_.position != ticked_at_ ||
                        state_.shortfall != ticked_shortfall_;
  if (has_news && outbox_->room() > (core::tick_settles(tick) ? 0 : reserve_records)) {
    push_tick(tick);
  } else {
    push({});
  }

  const unsigned children = core::Runtime::instance().children();
  if (std::exchange(children_, children) != children) maintenance_thread_->wake();
}

void Recorder::push_tick(const Record& plain) noexcept {
  Record tick = plain;
  ticked_shortfall_ = state_.shortfall;
  ticked_shortfall_.add_to(tick);
  push({&tick, 1});
  ticked_at_ = state_.position;
}

void Recorder::push(std::span<const Record> records) noexcept {
  if (outbox_->push(records, state_)) writer_thread_->wake();
}

// Once it has had to discard, it goes on until half the outbox is free: gaps are few, and whole blocks wide.
bool Recorder::make_room(std::uint64_t records) noexcept {
  is_discarding_ =
      is_discarding_ ? outbox_->room() < outbox_->capacity() / 2 : !wait_for_room(records + reserve_records);
  if (is_discarding_ && !is_failing() && !std::exchange(has_warned_, true)) {
    core::warn(
        "the recording cannot keep up, and leaves events out (Monitor::counts() has the number): record to a "
        "faster disk, raise Options::ring_bytes, or choose Overflow::block");
  }
  return !is_discarding_;
}

bool Recorder::wait_for_room(std::uint64_t records) noexcept {
  if (outbox_->waiting() <= 2 * block_records) waited_in_burst_ = {};
  if (outbox_->room() >= records) return true;
  const Clock::time_point since = Clock::now();
  while (outbox_->room() < records && !is_failing() && !has_waited_enough(since))
    outbox_->nap(overflow_ == Overflow::drop ? wait_under_drop : wait_past_deadline);
  waited_in_burst_ += Clock::now() - since;
  return outbox_->room() >= records;
}

bool Recorder::has_waited_enough(Clock::time_point since) const noexcept {
  const Clock::time_point now = Clock::now();
  if (overflow_ == Overflow::drop)
    return now - since >= wait_under_drop &&
           (!has_reserves_ || waited_in_burst_ + (now - since) >= wait_in_burst);
  return (now >= deadline_.load() && now - since >= wait_past_deadline) ||
         (wait_limits_.load() != 0 && now - since >= longest_limited_wait);
}

void Recorder::run_after_recovery(Maintenance::Job job) noexcept {
  maintenance_->give(std::move(job));
  maintenance_thread_->wake();
}

void Recorder::close() noexcept {
  writer_thread_->finish();
  maintenance_thread_->finish();
  is_closed_.store(true);
}

void Recorder::flush(sinks::Marks& marks) const {
  const bool is_closed = is_closed_.load();
  marks.push_back(writer_thread_->ask());
  if (is_closed || maintenance_->has_children()) marks.push_back(maintenance_thread_->ask());
}

}  // namespace ringtap::recording
