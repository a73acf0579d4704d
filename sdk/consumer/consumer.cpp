#include "consumer/consumer.hpp"

#include <sys/prctl.h>

#include "core/diagnostics.hpp"
#include "core/encode.hpp"
#include "producer/runtime.hpp"
#include "producer/thread_state.hpp"

namespace ringtap::core {
namespace {

constexpr std::size_t tasks_per_round = 64;
constexpr std::int64_t maintenance_nanoseconds = 1'000'000'000;

// Counting drops reads every ring, also the cold ones.
constexpr std::int64_t count_interval_nanoseconds = 10'000'000;

// The default slack of 50 µs is a quarter of the time in which a busy producer fills its ring.
constexpr unsigned long timer_slack_nanoseconds = 5'000;

// A process that is stopped, frozen or swapped out wakes this much later than it meant to. So may one on a
// busy machine, whose work is held up just the same. Between naps, handlers also take time.
constexpr std::int64_t least_pause_in_nap = 250'000'000;  // nanoseconds
constexpr std::int64_t least_pause_at_work = 1'000'000'000;

// Tasks that take longer have a drain between them, so that a stream of snapshots starves no ring.
constexpr std::int64_t longest_tasks_nanoseconds = 1'000'000;

// The consumer whose tasks this thread may run right now.
thread_local const Consumer* current = nullptr;

}  // namespace

Consumer::Consumer(boost::intrusive_ptr<RingPool> pool, const ConsumerSettings& settings, Feed feed,
                   Drain::BatchHandler persist)
    : pool_{std::move(pool)},
      feed_{std::move(feed)},
      earlier_stray_drops_{stray_drops()},
      drain_{*pool_,
             Runtime::instance().threads(),
             read_clocks(),
             unix_offset(),
             settings.experiment,
             [this](std::span<const Record> records, std::size_t events) {
               // Release: pairs with the acquire in counts(), which then sees heads at least this far on.
               (this->feed(records) ? delivered_ : failed_).fetch_add(events, std::memory_order_release);
             },
             std::move(persist)},
      naps_{pool_->settings().records, settings.max_nap},
      last_awake_{read_clocks().nanoseconds} {
  take_dropped_types();  // an earlier run's
  tasks_.reserve(tasks_per_round);
}

void Consumer::run(const std::function<void()>& at_end) noexcept {
  current = this;
  mark_consumer_thread();
  prctl(PR_SET_TIMERSLACK, timer_slack_nanoseconds);

  std::chrono::nanoseconds napped{};
  for (bool finished = false; !finished;) {
    // Requests first: the drains that follow then cover all that was emitted before them.
    requests_.take(tasks_);
    finished = requests_.is_finished();
    const bool settles = finished || !tasks_.empty();
    const bool more_tasks = tasks_.size() == tasks_.capacity();

    const std::int64_t last_drain = drain_.time();
    const std::uint64_t fullest = drain_rings(napped);
    const auto nap = naps_.next(fullest, std::chrono::nanoseconds{drain_.time() - last_drain});
    if (settles) {
      settle();
    } else {
      tick(false);
    }

    if (drain_.time() >= next_maintenance_) run_maintenance();
    if (settles) report_losses();
    run_tasks();
    write_warnings();
    const bool more_rings = pool_->fault_in_next();
    napped = finished || more_tasks || more_rings ? std::chrono::nanoseconds{} : nap;
    if (napped.count() == 0) continue;
    look_for_pause(std::chrono::steady_clock::now().time_since_epoch().count(), {});
    pool_->doorbell().nap(napped);
  }
  final_drops_ = counted_drops_ + failed_.load();
  at_end();
  current = nullptr;
  end_.set_value();
}

// A pause is told before the events that follow it, so that nothing takes it for a gap between them.
void Consumer::look_for_pause(std::int64_t now, std::chrono::nanoseconds napped) noexcept {
  const std::int64_t late = now - std::exchange(last_awake_, now) - napped.count();
  if (late >= (napped.count() != 0 ? least_pause_in_nap : least_pause_at_work))
    tick(false, {now + unix_offset() - late, now + unix_offset()});
}

std::uint64_t Consumer::drain_rings(std::chrono::nanoseconds napped) noexcept {
  const ClockReading now = read_clocks();
  look_for_pause(now.nanoseconds, napped);
  return drain_.run(now);
}

void Consumer::run_tasks() noexcept {
  for (const auto& task : tasks_) {
    const std::int64_t now = read_clocks().nanoseconds + unix_offset();
    if (&task != tasks_.data() && now - drain_.time() > longest_tasks_nanoseconds) settle();
    const std::int64_t worked = thread_cpu_time();
    (*task)();
    last_awake_ += thread_cpu_time() - worked;  // which is no pause
  }
  tasks_.clear();
}

// The second drain takes what the first one left. Further ones take what handlers and callbacks emitted
// meanwhile, up to a point: a handler can feed itself for ever.
void Consumer::settle() noexcept {
  constexpr int most_rounds = 8;
  int round = 0;
  do {
    drain_rings();
    tick(true);
  } while (own_ring_has_records() && ++round != most_rounds);
}

void Consumer::tick(bool settles, Pause pause) noexcept {
  if (settles || drain_.time() >= next_count_) {
    counted_drops_ = dropped_outside_rings() + dropped_in_rings();
    next_count_ = drain_.time() + count_interval_nanoseconds;
  }
  const Record record = make_tick(drain_.time(), settles, counted_drops_, take_dropped_work(), pause);
  feed({&record, 1});
}

// NOLINTNEXTLINE(bugprone-exception-escape): the runtime is made by now
std::uint64_t Consumer::take_dropped_work() noexcept {
  const std::uint64_t types = take_dropped_types();
  if (types == 0) return 0;
  std::uint64_t work = 0;
  const Catalogue& catalogue = Runtime::instance().catalogue();
  const auto note = [&](std::uint64_t bit, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names)
      work |= (types & type_bit(catalogue.find_builtin(name).value_or(0))) != 0 ? bit : 0;
  };
  note(dropped_work::training_progress, {"training.step", "training.skip", "training.heartbeat"});
  note(dropped_work::training_end, {"training.stop", "training.exception", "training.abort"});
  note(dropped_work::requests,
       {"inference.first_token", "inference.tokens", "inference.stop", "inference.exception"});
  return work;
}

void Consumer::stop() noexcept {
  requests_.close();
  pool_->doorbell().ring();
}

bool Consumer::wait_for_end(std::chrono::steady_clock::time_point deadline) const {
  return ended_.wait_until(deadline) == std::future_status::ready;
}

bool Consumer::is_this_thread() const noexcept { return current == this; }

bool Consumer::post(std::function<void()> task,
                    std::optional<std::chrono::steady_clock::time_point> deadline) {
  const auto wait_for = [&](const auto& future) {
    if (deadline) return future.wait_until(*deadline) == std::future_status::ready;
    future.wait();
    return true;
  };
  // An exception is handed over whole. Through the future the two threads would share it, by a count
  // inside the C++ runtime that ThreadSanitizer cannot see.
  const auto error = std::make_shared<std::exception_ptr>();
  auto packaged = std::make_unique<RequestQueue::Task>([error, task = std::move(task)] {
    try {
      task();
    } catch (...) {
      *error = std::current_exception();
    }
  });
  std::future<void> done = packaged->get_future();
  if (is_this_thread()) {
    (*packaged)();
  } else if (requests_.post(packaged)) {
    pool_->doorbell().ring();
    if (!wait_for(done)) return false;
  } else {
    if (!wait_for(ended_)) return false;
    const std::lock_guard turn{after_end_};
    (*packaged)();
  }
  if (*error) std::rethrow_exception(std::exchange(*error, nullptr));
  return true;
}

std::uint64_t Consumer::dropped_outside_rings() const noexcept {
  return stray_drops() - earlier_stray_drops_;
}

Counts Consumer::counts() const noexcept {
  if (const std::uint64_t drops = final_drops_.load(); drops != not_yet) {
    const std::uint64_t emitted = std::max(most_emitted_.load(), delivered_ + drops);
    return {emitted, delivered_, emitted - delivered_};
  }
  const std::uint64_t delivered = delivered_.load(std::memory_order_acquire);
  const std::uint64_t failed = failed_.load(std::memory_order_acquire);
  const std::uint64_t strays = dropped_outside_rings();
  const Counts rings = pool_->counts();
  const std::uint64_t dropped = rings.dropped + strays + failed;
  // In the middle of a long event's emit the rings' count is too low, and a counter must not go back.
  const std::uint64_t emitted = std::max(rings.emitted + strays, delivered + dropped);
  std::uint64_t most = most_emitted_.load(std::memory_order_relaxed);
  while (most < emitted && !most_emitted_.compare_exchange_weak(most, emitted, std::memory_order_relaxed)) {
  }
  return {std::max(most, emitted), delivered, dropped};
}

// Handlers' exceptions end in the dispatcher, so what comes here is a lack of memory.
bool Consumer::feed(std::span<const Record> records) noexcept {
  try {
    feed_(records);
    return true;
  } catch (const std::exception&) {
    if (!std::exchange(warned_of_failure_, true))
      warn("out of memory: events that cannot be analysed count as dropped");
    return false;
  }
}

void Consumer::run_maintenance() noexcept {
  next_maintenance_ = drain_.time() + maintenance_nanoseconds;
  pool_->trim();
  report_losses();
}

// Producers only count their losses. The warnings are written here, off their threads.
void Consumer::report_losses() noexcept try {
  Runtime& runtime = Runtime::instance();
  if (runtime.catalogue().has_warnings()) {
    for (const std::string& warning : runtime.take_warnings()) warn(warning);
  }
  if (pool_->ran_out_of_rings() && !std::exchange(warned_of_rings_, true)) {
    warn("a thread got no ring, and its events are dropped: Options::max_threads is " +
         std::to_string(pool_->settings().max_rings) + ", and each ring needs Options::ring_bytes of memory");
  }
  if (!warned_of_drops_ && dropped_in_rings() != 0) {
    warned_of_drops_ = true;
    warn(
        "a ring was full, and events were dropped (Monitor::counts() has the number): raise "
        "Options::ring_bytes, make handlers quicker, or choose Overflow::block");
  }
} catch (const std::exception&) {  // out of memory; the counts still tell
}

}  // namespace ringtap::core
