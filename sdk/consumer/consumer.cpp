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

// The consumer whose tasks this thread may run right now.
thread_local const Consumer* current = nullptr;

}  // namespace

Consumer::Consumer(boost::intrusive_ptr<RingPool> pool, const ConsumerSettings& settings, Feed feed,
                   Drain::BatchHandler persist)
    : pool_{std::move(pool)},
      feed_{std::move(feed)},
      earlier_stray_drops_{stray_drops()},
      drain_{*pool_,
             read_clocks(),
             unix_offset(),
             settings.experiment,
             [this](std::span<const Record> records, std::size_t events) {
               // Release: pairs with the acquire in counts(), which then sees heads at least this far on.
               (this->feed(records) ? delivered_ : failed_).fetch_add(events, std::memory_order_release);
             },
             std::move(persist)},
      naps_{pool_->settings().records, settings.max_nap} {
  tasks_.reserve(tasks_per_round);
}

void Consumer::run(const std::function<void()>& at_end) noexcept {
  current = this;
  mark_consumer_thread();
  prctl(PR_SET_TIMERSLACK, timer_slack_nanoseconds);

  for (bool finished = false; !finished;) {
    // Requests first: the drains that follow then cover all that was emitted before them.
    requests_.take(tasks_);
    finished = requests_.is_finished();
    const bool settles = finished || !tasks_.empty();
    const bool more_tasks = tasks_.size() == tasks_.capacity();

    const std::int64_t last_drain = drain_.time();
    const std::uint64_t fullest = drain_.run(read_clocks());
    const auto nap = naps_.next(fullest, std::chrono::nanoseconds{drain_.time() - last_drain});
    if (settles) {
      settle();
    } else {
      tick(false);
    }

    if (drain_.time() >= next_maintenance_) run_maintenance();
    if (settles) report_losses();
    for (const auto& task : tasks_) (*task)();
    tasks_.clear();
    if (!finished && !more_tasks && nap.count() != 0) pool_->doorbell().nap(nap);
  }
  at_end();
  current = nullptr;
  end_.set_value();
}

// The second drain takes what the first one left. Further ones take what handlers and callbacks emitted
// meanwhile, up to a point: a handler can feed itself for ever.
void Consumer::settle() noexcept {
  constexpr int most_rounds = 8;
  int round = 0;
  do {
    drain_.run(read_clocks());
    tick(true);
  } while (own_ring_has_records() && ++round != most_rounds);
}

void Consumer::tick(bool settles) noexcept {
  if (settles || drain_.time() >= next_count_) {
    counted_drops_ = dropped_outside_rings() + dropped_in_rings();
    next_count_ = drain_.time() + count_interval_nanoseconds;
  }
  const Record record = make_tick(drain_.time(), settles, counted_drops_);
  feed({&record, 1});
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
