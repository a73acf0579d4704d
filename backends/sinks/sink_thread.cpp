#include "sinks/sink_thread.hpp"

#include <condition_variable>
#include <mutex>

#include <ringtap/events/self.hpp>

#include "consumer/dispatcher.hpp"
#include "core/diagnostics.hpp"
#include "core/doorbell.hpp"
#include "core/encode.hpp"
#include "core/text.hpp"
#include "core/thread.hpp"
#include "sinks/told_anomalies.hpp"

namespace ringtap {

Sink::~Sink() = default;

void Sink::on_lost(const Losses& losses) {
  // The sample queue has a warning of its own, which names the series.
  if (losses.events + losses.anomalies == 0 || std::exchange(has_warned_of_losses_, true)) return;
  core::warn("the sink " + core::quote(options_.name) + " cannot keep up; " +
             (losses.events != 0 ? "events" : "the mildest anomalies") + " are left out, and counted");
}

namespace sinks {
namespace {

constexpr std::uint64_t last_mark = std::numeric_limits<std::uint64_t>::max();

thread_local bool is_sink_thread = false;

// Nothing unless it is the event of an anomaly, or of its end.
std::optional<Severity> severity_of(const Event& event) {
  if (const auto anomaly = event.as<self::AnomalyRaised>()) return severity_named(anomaly->severity.value());
  if (const auto end = event.as<self::Recovered>()) return severity_named(end->severity.value());
  return std::nullopt;
}

}  // namespace

struct SinkThread::Block {
  std::vector<core::Record> records;
  std::uint64_t lost_before = 0;
};

struct SinkThread::Shared {
  using Blocks = boost::lockfree::spsc_queue<Block*, boost::lockfree::capacity<max_blocks>>;

  struct Notice {
    Anomaly anomaly;
    Topic topic;
  };

  Shared(Sink& given, const core::Catalogue& of_events) : sink{&given}, catalogue{of_events} {
    if (sink->options().samples_per_second > 0) samples.emplace(sink->options());
  }

  void run(const Properties& process) noexcept {
    is_sink_thread = true;
    if (sink->has_own_descriptors_) core::leave_hosts_descriptors();
    attempt(0, [&] { sink->open(process); });
    for (;;) {
      const bool is_last = is_finishing.load();
      const std::uint64_t asked = marks_asked.load();
      const bool must_flush = is_last || asked != marks_reached.load();
      deliver();
      if (must_flush) attempt(0, [&] { sink->flush(); });
      std::chrono::nanoseconds nap = std::chrono::seconds{1};  // if it throws
      attempt(0, [&] { is_last ? sink->close() : void(nap = sink->poll()); });
      // A sink may have nothing more to write, so its failure is over once a flush has reported it.
      if (must_flush && std::exchange(sink->is_failure_reported_, true)) sink->is_failing_ = false;
      if (is_last) return;
      reach(asked);
      doorbell.nap(std::clamp<std::chrono::nanoseconds>(nap, {}, Sink::until_woken));
    }
  }

  // Only what is there now, so that a consumer that keeps a queue filled starves no mark.
  void deliver() noexcept {
    Losses losses{lost_after_blocks.exchange(0)};
    losses.anomalies = deliver(anomalies, [&](const Notice& notice) { tell(notice); });
    for (std::size_t left = full.read_available(); left != 0; --left) {
      Block* block = nullptr;
      full.pop(block);
      report({block->lost_before});
      core::for_each_event(block->records, [&](const core::Record& record) {
        attempt(1, [&] { sink->on_event(core::EventAccess::view(record, catalogue)); });
      });
      empty.push(block);
      losses.events += deliver_overflow();
    }
    losses.events += deliver_overflow();
    if (samples) {
      losses.samples =
          samples->drain([&](const SeriesSample& sample) { attempt(1, [&] { sink->on_sample(sample); }); });
    }
    report(losses);
  }

  // An end has its anomaly's severity, so it cannot overtake that in the queue.
  void tell(const Notice& notice) {
    if (notice.topic == Topic::anomalies) {
      sink->on_anomaly(notice.anomaly);
      told.add(notice.anomaly);
    } else if (told.take(notice.anomaly)) {
      sink->on_recovery(notice.anomaly);
    }
  }

  // Returns how many have found no room.
  template <class Item, class Give>
  std::uint64_t deliver(AnomalyQueue<Item>& queue, Give give) noexcept {
    std::unique_lock lock{queues_mutex};
    for (const std::uint64_t mark = queue.mark(); !queue.has_passed(mark); lock.lock()) {
      const Item item = queue.pop();
      lock.unlock();
      attempt(1, [&] { give(item); });
    }
    return queue.take_lost();
  }

  std::uint64_t deliver_overflow() noexcept {
    return deliver(overflow, [&](const std::vector<core::Record>& records) {
      sink->on_event(core::EventAccess::view(records.front(), catalogue));
    });
  }

  template <class Item>
  void put(AnomalyQueue<Item>& queue, Item item, Severity severity) {
    const std::lock_guard lock{queues_mutex};
    queue.put(std::move(item), severity);
    doorbell.ring();
  }

  void report(const Losses& losses) noexcept {
    const std::uint64_t all = losses.events + losses.anomalies + losses.samples;
    sink->count_lost(all);
    if (all != 0) attempt(0, [&] { sink->on_lost(losses); });
  }

  template <class Call>
  void attempt(std::uint64_t items, Call call) noexcept {
    try {
      call();
    } catch (const std::exception& error) {
      fail(items, error.what());
    } catch (...) {
      fail(items, "an exception that is no std::exception");
    }
  }

  void fail(std::uint64_t items, const char* reason) noexcept try {
    sink->count_lost(items);
    sink->set_failing(true);
    if (!std::exchange(has_warned, true))
      core::warn("the sink " + core::quote(sink->options().name) + " failed: " + core::printable(reason));
  } catch (const std::exception&) {  // out of memory
  }

  void reach(std::uint64_t mark) noexcept {
    const std::lock_guard lock{mutex};
    marks_reached = mark;
    reached.notify_all();
  }

  Sink* const sink;  // the thread and the handle both own it
  const core::Catalogue& catalogue;
  bool has_warned = false;  // these two are the thread's own
  ToldAnomalies told;

  std::vector<std::unique_ptr<Block>> blocks;  // the consumer makes them as they are needed
  Blocks full;
  Blocks empty;
  std::atomic<std::uint64_t> lost_after_blocks{0};  // written after the blocks that it follows
  std::mutex queues_mutex;  // for these two, and never held for longer than a copy takes
  AnomalyQueue<Notice> anomalies{max_anomalies};
  AnomalyQueue<std::vector<core::Record>> overflow{max_anomalies};  // anomalies' events that found no block
  std::optional<SampleQueue> samples;

  // Sequentially consistent: whoever fills a queue and then changes one of these has its round.
  std::atomic<bool> is_finishing{false};
  std::atomic<std::uint64_t> marks_asked{0};
  std::atomic<std::uint64_t> marks_reached{0};
  std::once_flag stopping;  // so that on_stop() has returned before close() can begin
  core::Doorbell doorbell;

  std::mutex mutex;  // only for those who wait
  std::condition_variable reached;
};

bool SinkThread::Mark::is_reached() const noexcept { return shared_->marks_reached >= number_; }

bool SinkThread::Mark::wait_until(Clock::time_point deadline) const {
  std::unique_lock lock{shared_->mutex};
  return shared_->reached.wait_until(lock, deadline, [&] { return is_reached(); });
}

SinkThread::SinkThread(std::shared_ptr<Sink> sink, Properties process, const core::Catalogue& catalogue)
    : sink_{std::move(sink)}, shared_{std::make_shared<Shared>(*sink_, catalogue)} {
  if (sink_->has_thread_.exchange(true))
    throw std::invalid_argument{"ringtap: a sink can be attached only once; make a new one"};
  core::start_thread("ringtap-" + sink_->options().name, [shared = shared_, owner = sink_,
                                                          process = std::move(process)]() mutable {
    shared->run(process);
    owner.reset();  // whoever waits for the end may count on its files being closed
    shared->reach(last_mark);
  }).detach();
}

bool SinkThread::is_current() noexcept { return is_sink_thread; }

void SinkThread::wake() const noexcept { shared_->doorbell.ring(); }

SinkThread::Mark SinkThread::ask() const noexcept {
  Mark mark;
  mark.shared_ = shared_;
  mark.number_ = shared_->is_finishing ? last_mark : ++shared_->marks_asked;
  wake();
  return mark;
}

void SinkThread::stop(Clock::time_point deadline) const noexcept {
  std::call_once(shared_->stopping, [&] { sink_->on_stop(deadline); });
  wake();
}

bool SinkThread::wants(const Anomaly& anomaly) const noexcept {
  const SinkOptions& options = sink().options();
  const Schema& event = shared_->catalogue.event(core::anomaly_event);
  return !shared_->is_finishing &&
         ((options.anomalies && anomaly.severity >= *options.anomalies) ||
          (event.level >= options.least_level && core::any_selects(options.events, event.name)));
}

void SinkThread::take(const Event& event) {
  if (event.schema().level < sink().options().least_level || shared_->is_finishing) return;
  const auto records = core::EventAccess::records(event);
  if (filling_ != nullptr && filling_->records.size() + records.size() > block_records) hand_over();
  if (filling_ == nullptr) {
    if (!shared_->empty.pop(filling_)) {
      if (shared_->blocks.size() == max_blocks) {
        const std::optional<Severity> severity = severity_of(event);
        if (!severity) return void(++lost_events_);
        return shared_->put(shared_->overflow, {records.begin(), records.end()}, *severity);
      }
      filling_ = shared_->blocks.emplace_back(std::make_unique<Block>()).get();
      filling_->records.reserve(block_records);
    }
    filling_->records.clear();
    filling_->lost_before = std::exchange(lost_events_, 0);
  }
  filling_->records.insert(filling_->records.end(), records.begin(), records.end());
}

void SinkThread::take(const Anomaly& anomaly, Topic topic) {
  const std::optional<Severity>& mildest = sink().options().anomalies;
  if (mildest && anomaly.severity >= *mildest && !shared_->is_finishing)
    shared_->put(shared_->anomalies, {anomaly, topic}, anomaly.severity);
}

void SinkThread::take(const analysis::Batch& batch) {
  if (shared_->samples && !shared_->is_finishing) shared_->samples->put(batch);
}

// An unfilled block is handed over if the sink has no other.
void SinkThread::tick(std::int64_t time) {
  if (shared_->samples && !shared_->is_finishing && shared_->samples->tick(time)) wake();
  if ((filling_ != nullptr || lost_events_ != 0) && shared_->full.write_available() == max_blocks)
    hand_over();
}

SinkThread::Mark SinkThread::flush() {
  if (shared_->samples && !shared_->is_finishing) shared_->samples->flush(false);
  hand_over();
  return ask();
}

void SinkThread::finish() noexcept {
  if (shared_->is_finishing) return;
  if (shared_->samples) shared_->samples->flush(true);
  stop(Clock::time_point::max());
  hand_over();
  shared_->is_finishing = true;
  wake();
}

void SinkThread::hand_over() noexcept {
  if (filling_ != nullptr) shared_->full.push(std::exchange(filling_, nullptr));
  shared_->lost_after_blocks += std::exchange(lost_events_, 0);
  wake();
}

}  // namespace sinks
}  // namespace ringtap
