#include "monitor/engine.hpp"

#include <algorithm>
#include <bit>

#include "core/diagnostics.hpp"
#include "core/encode.hpp"
#include "core/thread.hpp"
#include "export/log.hpp"
#include "monitor/options.hpp"
#include "producer/runtime.hpp"

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {
namespace {

using core::Runtime;
using exporters::BackendThread;
using Clock = std::chrono::steady_clock;

Clock::time_point deadline_after(std::chrono::nanoseconds timeout) {
  constexpr std::chrono::nanoseconds forever = std::chrono::hours{24 * 365};  // and no overflow
  return Clock::now() + std::clamp(timeout, {}, forever);
}

bool wait_until_written(const std::vector<BackendThread::Mark>& marks, Clock::time_point deadline) {
  return std::all_of(marks.begin(), marks.end(),
                     [&](const auto& mark) { return mark.wait_until(deadline); }) &&
         core::wait_for_warnings(deadline);
}

}  // namespace

Engine::Engine(const Options& options, boost::intrusive_ptr<core::RingPool> pool,
               core::ExperimentId experiment)
    : forks_at_birth_{Runtime::instance().forks()},
      pipeline_{Runtime::instance().catalogue(), options, simd::kernels()},
      consumer_{std::move(pool), {experiment, options.max_nap}, [this](auto records) { feed(records); }} {}

std::shared_ptr<Engine> Engine::start(const Options& options) {
  monitor::validate(options);
  core::choose_clock();
  Runtime& runtime = Runtime::instance();
  const boost::intrusive_ptr<core::RingPool> pool{new core::RingPool{
      {std::bit_ceil(options.ring_bytes) / sizeof(Record), options.max_threads, options.overflow}}};
  auto engine = std::make_shared<Engine>(options, pool, intern_experiment(options.name));

  runtime.begin_run(pool, {options.max_names, options.max_experiments}, options.disabled_categories);
  try {
    engine->thread_ = core::start_thread("ringtap", [engine] { engine->consumer_.run(); });
  } catch (...) {
    runtime.end_run();
    throw;
  }
  try {
    if (options.log_level) engine->attach_logger(*options.log_level, {"*"}).release();
  } catch (...) {
    engine->stop();
    throw;
  }
  if (!options.directory.empty()) {
    core::warn("this version records nothing: Options::directory (RINGTAP_DIR) has no effect");
  }
  return engine;
}

void Engine::silence_users() noexcept {
  if (pipeline_.dispatcher().silence_users()) return;
  try {
    consumer_.post([] {}, deadline_after(Monitor::default_timeout));
  } catch (const std::exception&) {  // out of memory: a call in progress goes unwaited for
  }
}

void Engine::stop() noexcept {
  const bool is_first = !stopped_.exchange(true);
  if (is_first) {
    Runtime::instance().end_run();
    consumer_.stop();
  }
  try {
    if (consumer_.is_this_thread()) {
      // A handler ended the Monitor, or called exit(). The thread holds the engine, and finishes by
      // itself if the handler returns.
      silence_users();
      if (is_first) thread_.detach();
      wait_until_written(flush_backends(), deadline_after(Monitor::default_timeout));
    } else if (is_first) {
      thread_.join();
      flush(Monitor::default_timeout);
    } else {
      consumer_.post([] {});  // returns when the thread has ended
    }
  } catch (const std::exception&) {  // out of memory: the backends finish unwaited for
  }
}

bool Engine::is_orphaned() const noexcept { return Runtime::instance().forks() != forks_at_birth_; }

// An exception is handed over whole. Through the task's future the two threads would share it, by a
// count inside the C++ runtime that ThreadSanitizer cannot see.
void Engine::run(const std::function<void()>& task) {
  std::exception_ptr error;
  consumer_.post([&] {
    try {
      task();
    } catch (...) {
      error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

void Engine::feed(std::span<const core::Record> records) {
  pipeline_.feed(records);
  if (records.front().event != tick_event) return;
  for (BackendThread* backend : backends_) backend->tick();
}

Subscription Engine::attach(core::HandlerSpec handler) {
  core::Attached attached =
      call([&](monitor::Pipeline& pipeline) { return pipeline.dispatcher().attach(std::move(handler)); });
  Subscription subscription;
  subscription.id_ = std::move(attached.id);
  subscription.serial_ = attached.serial;
  subscription.status_ = attached.serial != 0 ? Status::ok : Status::already_exists;
  if (attached.serial != 0) subscription.engine_ = weak_from_this();
  return subscription;
}

Subscription Engine::attach_logger(LogLevel level, EventPatterns events) {
  // All in one turn of the consumer, which alone may touch the lists of backends.
  return call([&](monitor::Pipeline& /*pipeline*/) {
    const auto close = [this](BackendThread* closing) {
      const std::unique_ptr<BackendThread> owned{closing};
      std::erase(backends_, closing);
      std::erase_if(closed_backends_, [](const auto& mark) { return mark.is_reached(); });
      closed_backends_.push_back(closing->flush());
    };
    const std::shared_ptr<BackendThread> backend{
        new BackendThread{"ringtap-log", exporters::make_log_backend(Runtime::instance().catalogue())},
        close};
    backends_.push_back(backend.get());
    const auto handler = [backend, level](const Event& event) {
      if (event.schema().level >= level) backend->append(EventAccess::records(event));
    };
    return attach({"ringtap.logger", std::move(events), handler, core::HandlerRank::builtin});
  });
}

Engine::Marks Engine::flush_backends() {
  Marks marks = closed_backends_;
  for (BackendThread* backend : backends_) marks.push_back(backend->flush());
  return marks;
}

Status Engine::flush(std::chrono::nanoseconds timeout) {
  if (consumer_.is_this_thread()) return Status::in_handler;
  const Clock::time_point deadline = deadline_after(timeout);
  const auto marks = std::make_shared<Marks>();  // shared, as the task outlives a wait that times out
  const bool handled = consumer_.post([this, marks] { *marks = flush_backends(); }, deadline);
  return handled && wait_until_written(*marks, deadline) ? Status::ok : Status::timed_out;
}

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
