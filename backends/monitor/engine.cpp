#include "monitor/engine.hpp"

#include <sched.h>

#include <algorithm>
#include <bit>

#include <boost/algorithm/string/join.hpp>

#include "config/properties.hpp"
#include "core/diagnostics.hpp"
#include "core/encode.hpp"
#include "core/thread.hpp"
#include "producer/runtime.hpp"
#include "producer/thread_state.hpp"
#include "recording/format.hpp"
#include "sinks/log/log.hpp"

namespace ringtap::inline RINGTAP_ABI::detail {
namespace {

using core::Runtime;
using recording::Recorder;

std::chrono::steady_clock::time_point deadline_after(std::chrono::nanoseconds timeout) {
  constexpr std::chrono::nanoseconds forever = std::chrono::hours{24 * 365};  // and no overflow
  return std::chrono::steady_clock::now() + std::clamp(timeout, {}, forever);
}

// A container's CPUs may change, so this is no reason to refuse a Monitor.
void pin_consumer(std::uint32_t cpu) noexcept {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  if (sched_setaffinity(0, sizeof only, &only) != 0)
    core::warn("this process may not use Options::consumer_cpu, so the consumer is not pinned");
}

bool is_worker(const Inheritance& inherited, const Properties& process) {
  const bool has_parent = inherited.is_child || !inherited.recording.id.empty();
  return has_parent || config::number_of(process, config::key::rank).value_or(0) != 0;
}

}  // namespace

Engine::Engine(const Options& options, const domains::OperatorSource& operators,
               const core::RingSettings& rings, core::ExperimentId experiment, const Inheritance& inherited)
    : forks_at_birth_{Runtime::instance().forks()},
      is_child_{inherited.is_child},
      childrens_events_{inherited.childrens_events},
      sinks_{options, inherited.is_child, inherited.port},
      recorder_{options.directory.empty()
                    ? nullptr
                    : std::make_unique<Recorder>(options, rings, experiment, inherited.recording)},
      pool_{recorder_ ? new core::RingPool{rings, recorder_->memory()} : new core::RingPool{rings}},
      limit_check_{options.limits, is_worker(inherited, sinks_.process())},
      pipeline_{Runtime::instance().catalogue(), options, simd::kernels(), operators},
      consumer_{pool_,
                {experiment, options.max_nap},
                [this](auto records) { feed(records); },
                [this](auto records, std::size_t events) {
                  if (recorder_) recorder_->record(records, events, consumer_.drain());
                  if (is_child_ && childrens_events_) *childrens_events_ += events;
                }} {
  if (recorder_) {
    sinks_.set_recording_whole(true);
    pipeline_.dispatcher().observe_raised([this](const Record& event) {
      recorder_->record_own({&event, event.continuations + std::size_t{1}});
    });
  }
  if (trial_) pipeline_.dispatcher().attach(trial_->request_timer());
}

std::shared_ptr<Engine> Engine::start(const Options& options, const domains::OperatorSource& operators,
                                      const Inheritance& inherited, void (*resume)() noexcept) {
  Runtime& runtime = Runtime::instance();
  runtime.require_no_run();
  core::choose_clock();
  if (!inherited.is_child) core::take_unix_offset();
  simd::kernels();  // whatever is refused, is refused before a recording begins
  const core::RingSettings rings{std::bit_ceil(options.ring_bytes) / sizeof(Record), options.max_threads,
                                 options.overflow};
  auto engine =
      std::make_shared<Engine>(options, operators, rings, intern_experiment(options.name), inherited);

  runtime.begin_run(engine->pool_, {options.max_names, options.max_experiments}, options.disabled_categories,
                    resume);
  try {
    engine->start_sinks(options, inherited);
    engine->thread_ = core::start_thread("ringtap", [engine, cpu = options.consumer_cpu] {
      if (cpu) pin_consumer(*cpu);
      engine->consumer_.run([&]() noexcept {
        engine->end_pipeline();
        engine->sinks_.finish();
        if (engine->recorder_) engine->recorder_->close();
      });
    });
  } catch (...) {
    runtime.end_run();
    throw;
  }
  if (engine->trial_) engine->trial_->begin(engine->thread_);
  return engine;
}

void Engine::start_sinks(const Options& options, const Inheritance& inherited) {
  const std::weak_ptr weak = weak_from_this();
  const auto read = [weak] {
    const std::shared_ptr<Engine> alive = weak.lock();
    return alive ? std::optional{alive->read_metrics()} : std::nullopt;
  };
  sinks_.start(pipeline_, read, [weak] {
    const std::shared_ptr<Engine> alive = weak.lock();
    return alive ? alive->counts().emitted : 0;
  });
  log_ = inherited.log;
  if (!inherited.is_child && options.log_level) log_ = {*options.log_level, {"*"}};
  if (log_) pipeline_.dispatcher().attach(sinks_.add(sinks::make_log(log_->level, log_->events), false));
}

Inheritance Engine::as_parent() const {
  return {true, recorder_ ? recorder_->as_parent() : recording::ParentRecording{},
          sinks_.endpoint() != nullptr ? sinks_.endpoint()->known_port() : std::uint16_t{0}, log_,
          childrens_events_};
}

void Engine::end_pipeline() noexcept try {
  pipeline_.end(domains::Ending::closed);
  limit_check_.end(pipeline_);
} catch (const std::exception&) {  // out of memory
}

void Engine::prepare_for_exit() noexcept {
  if (consumer_.is_this_thread()) exits_from_handler_ = true;
  silence_users();
  if (!has_users_sinks_.exchange(false)) return;
  try {
    const Clock::time_point deadline =
        std::min(stop_deadline_.load(), deadline_after(Monitor::default_timeout));
    const auto ends = std::make_shared<Marks>();  // shared, as the task outlives a wait that times out
    if (consumer_.post([this, ends] { *ends = sinks_.close_users(); }, deadline))
      wait_until_written(*ends, deadline);
  } catch (const std::exception&) {  // out of memory: they close with the run
  }
}

void Engine::silence_users() noexcept {
  if (pipeline_.dispatcher().silence_users()) return;
  try {
    const Clock::time_point deadline =
        std::min(stop_deadline_.load(), deadline_after(Monitor::default_timeout));
    consumer_.post([] {}, deadline);
    callbacks_.silence();
    if (!consumer_.is_this_thread()) callbacks_.wait(deadline);
  } catch (const std::exception&) {  // out of memory: a call in progress goes unwaited for
  }
}

Status Engine::stop(std::chrono::nanoseconds timeout) noexcept try {
  const Clock::time_point asked = deadline_after(timeout);
  Clock::time_point deadline = Clock::time_point::max();
  const bool is_first = stop_deadline_.compare_exchange_strong(deadline, asked);
  deadline = std::min(deadline, asked);
  if (is_first) {
    if (recorder_) recorder_->give_up_at(deadline);
    sinks_.stop(deadline);
    Runtime::instance().end_run();
    consumer_.stop();
    core::leave_ended_run();
  }

  // If the thread cannot be waited for, it holds the engine, and finishes by itself.
  const bool has_ended = !consumer_.is_this_thread() && consumer_.wait_for_end(deadline);
  if (is_first) has_ended ? thread_.join() : thread_.detach();
  if (consumer_.is_this_thread()) {
    if (exits_from_handler_) sinks_.finish();
    if (exits_from_handler_ && recorder_ && !is_abandoned_) record_the_rest();
    silence_users();
    wait_until_written(flush_sinks(), deadline);
    return Status::in_handler;
  }
  if (callbacks_.is_this_thread() || sinks::SinkThread::is_current()) silence_users();
  const Status status = has_ended ? flush_by(deadline) : Status::timed_out;
  // What a sink says as it gives up is the last word on an alarm that got nowhere.
  if (status == Status::timed_out) core::wait_for_warnings(Clock::now() + std::chrono::milliseconds{10});
  return callbacks_.is_this_thread() ? Status::in_handler : status;
} catch (const std::exception&) {  // out of memory: the sinks finish unwaited for
  return Status::timed_out;
}

// The pipeline is inside a handler that will never return, but the recording can still have the rest.
void Engine::record_the_rest() noexcept {
  is_abandoned_ = true;
  consumer_.drain_from_within_feed();
  recorder_->close();
}

void Engine::shut_down() {
  const bool was_running = stop_deadline_.load() == Clock::time_point::max();
  const Status status = stop(Monitor::default_timeout);
  if (status == Status::in_handler) return;
  const bool handlers_were_slow = !consumer_.wait_for_end({});
  const Clock::time_point never = deadline_after(std::chrono::nanoseconds::max());
  // While the Monitor still works: what the handlers captured may use it as it dies.
  const Marks ends = call([this](pipeline::Pipeline& pipeline) {
    pipeline.dispatcher().detach_all();
    return sinks_.closing();
  });
  callbacks_.wait(never);
  callbacks_.unname_all();
  wait_for_ends(ends, never);
  constexpr std::chrono::seconds for_their_last_events{1};
  if (was_running && handlers_were_slow) flush(for_their_last_events);
}

bool Engine::is_orphaned() const noexcept { return Runtime::instance().forks() != forks_at_birth_; }

// Such a call has no deadline, so a disk that never answers must not hold it for ever.
void Engine::run(const std::function<void()>& task) {
  std::optional<Recorder::WaitLimit> limit;
  if (recorder_) limit.emplace(*recorder_);
  consumer_.post([&] {
    task();
    note_settings();
  });
}

void Engine::feed(std::span<const core::Record> records) {
  if (trial_) trial_->begin_feed();
  const bool is_tick = records.front().event == tick_event;
  if (is_tick && noted_switches_ != Runtime::instance().switches()) note_settings();
  if (is_tick && !is_abandoned_) look_around();
  if (is_tick && recorder_) {
    const bool is_stall_due = !is_abandoned_ && pipeline_.is_stall_due(consumer_.drain().time());
    recorder_->record_tick(records.front(), is_stall_due, consumer_);
    sinks_.set_recording_whole(!recorder_->is_failing() && recorder_->unrecorded() == 0);
  }
  if (is_abandoned_) return;
  pipeline_.feed(records);
  if (!is_tick) return;
  if (recorder_) resumption_.poll(pipeline_, *recorder_, core::tick_settles(records.front()));
  limit_check_.tick(consumer_.drain().time(), pipeline_);
  sinks_.tick(consumer_.drain().time());
  if (trial_) trial_->tick(records.front(), consumer_, *pool_);
}

// Before the tick, which may raise a stall.
void Engine::look_around() {
  const std::int64_t now = consumer_.drain().time();
  const std::vector<Record> seen =
      lookout_.look(*pool_, consumer_.drain(), pipeline_.is_silent(now), pipeline_.has_stall_due(now));
  core::for_each_event(seen, [&](const Record& record) {
    if (recorder_) recorder_->record_own({&record, record.continuations + std::size_t{1}});
    pipeline_.whereabouts().note(EventAccess::view(record, Runtime::instance().catalogue()));
  });
}

// Tells the pipeline and the recording.
void Engine::note_settings() {
  Runtime& runtime = Runtime::instance();
  const unsigned switches = runtime.switches();
  noted_switches_.reset();  // so that the next tick tries again
  std::vector<std::string> disabled = runtime.disabled_categories();
  if (trial_) monitor::Trial::add_blind_categories(disabled);
  pipeline_.set_disabled_categories(disabled);
  const Settings now{boost::join(pipeline_.detached_builtins(), ","), boost::join(disabled, ",")};
  if (recorder_ && now != recorded_settings_) {
    auto event = core::EncodedEvent::of(runtime.add_event(EventType<recording::Settings>::schema),
                                        recording::Settings{now.detached, now.disabled});
    event.front().time = static_cast<std::uint64_t>(consumer_.drain().time());
    if (event.front().event != refused_event && !recorder_->record_own(event.records())) return;
  }
  recorded_settings_ = now;
  noted_switches_ = switches;
}

Subscription Engine::attach(core::HandlerSpec handler) {
  core::Attached attached =
      call([&](pipeline::Pipeline& pipeline) { return pipeline.dispatcher().attach(std::move(handler)); });
  Subscription subscription;
  subscription.id_ = std::move(attached.id);
  subscription.serial_ = attached.serial;
  subscription.status_ = attached.serial != 0 ? Status::ok : Status::already_exists;
  if (attached.serial != 0) subscription.engine_ = weak_from_this();
  return subscription;
}

Subscription Engine::attach_callback(monitor::CallbackThread::Function function, monitor::Topic topic) {
  const auto callback = callbacks_.make(std::move(function), topic,
                                        [weak = weak_from_this(), topic](const auto& id, const auto& reason) {
                                          if (const auto alive = weak.lock())
                                            alive->report_failure(id, monitor::event_of(topic), reason);
                                        });
  return call([&](pipeline::Pipeline& /*pipeline*/) {
    Subscription subscription =
        attach({.events = {monitor::event_of(topic)},
                .on_anomaly = [this, weak = std::weak_ptr{callback}](const Anomaly& anomaly) {
                  callbacks_.put(weak, anomaly);
                }});
    callbacks_.name(callback, subscription.id());
    return subscription;
  });
}

Subscription Engine::attach_logger(LogSettings settings) {
  Subscription subscription = attach_sink(sinks::make_log(settings.level, settings.events), false);
  if (subscription.status() == Status::ok) Runtime::instance().locked([&] { log_ = std::move(settings); });
  return subscription;
}

// All in one turn of the consumer, so that a sink whose name is taken gets no thread.
Subscription Engine::attach_sink(std::shared_ptr<Sink> sink, bool is_users) {
  if (is_users) has_users_sinks_ = true;
  return call([&](pipeline::Pipeline& pipeline) {
    const std::string name = sink->options().name;
    const bool is_taken = pipeline.dispatcher().is_attached(name);
    return attach(is_taken ? core::HandlerSpec{name, {}, {}} : sinks_.add(std::move(sink), is_users));
  });
}

Status Engine::detach(std::string_view id, std::optional<core::HandlerSerial> serial) {
  Marks ends;
  std::shared_ptr<monitor::CallbackThread::Callback> callback;
  const Status status = call([&](pipeline::Pipeline& pipeline) {
    const Status found = pipeline.dispatcher().detach(id, serial);
    ends = sinks_.closing(id);
    if (found == Status::ok) callback = callbacks_.unname(id);
    return found;
  });
  if (status == Status::ok && id == sinks::log_name) Runtime::instance().locked([&] { log_.reset(); });
  const Clock::time_point never = deadline_after(std::chrono::nanoseconds::max());
  if (!consumer_.is_this_thread()) {  // for which a callback may be waiting
    if (callback) callbacks_.wait(never);
    callbacks_.wait_for_call(id);
  }
  wait_for_ends(ends, never);
  return status;
}

// A sink may be waiting for the consumer, or for this very thread.
void Engine::wait_for_ends(const Marks& marks, Clock::time_point deadline) const {
  if (consumer_.is_this_thread() || callbacks_.is_this_thread() || sinks::SinkThread::is_current()) return;
  for (const auto& mark : marks) mark.wait_until(deadline);
}

void Engine::report_failure(std::string_view id, std::string_view event, std::string_view reason) {
  call([&](pipeline::Pipeline& pipeline) {
    pipeline.dispatcher().report_failure(id, event, reason, consumer_.drain().time());
  });
}

Engine::Marks Engine::flush_sinks() {
  Marks marks = sinks_.flush();
  if (recorder_) recorder_->flush(marks);
  return marks;
}

Status Engine::flush(std::chrono::nanoseconds timeout) {
  if (consumer_.is_this_thread() || callbacks_.is_this_thread()) return Status::in_handler;
  return flush_by(deadline_after(timeout));
}

// Callbacks may emit, and what they emit may call them again: up to a point, that is waited for too.
Status Engine::flush_by(Clock::time_point deadline) {
  constexpr int most_rounds = 3;
  for (int round = 1;; ++round) {
    const std::uint64_t calls = callbacks_.calls();
    const auto marks = std::make_shared<Marks>();  // shared, as the task outlives a wait that times out
    if (!consumer_.post([this, marks] { *marks = flush_sinks(); }, deadline)) return Status::timed_out;
    const Status status = wait_until_written(*marks, deadline);
    if (status == Status::in_handler) return status;
    if (!callbacks_.wait(deadline)) return Status::timed_out;
    if (status != Status::ok || callbacks_.calls() == calls || round == most_rounds) return status;
  }
}

Status Engine::wait_until_written(const Marks& marks, Clock::time_point deadline) const {
  if (sinks::SinkThread::is_current()) return Status::in_handler;
  const auto is_reached = [&](const auto& mark) { return mark.wait_until(deadline); };
  if (!std::ranges::all_of(marks, is_reached) || !core::wait_for_warnings(deadline)) return Status::timed_out;
  return (recorder_ && recorder_->is_failing()) || sinks_.is_failing() ? Status::write_failed : Status::ok;
}

Counts Engine::counts() const noexcept {
  Counts counts = consumer_.counts();
  // The recorder sees a batch just before it is delivered.
  if (recorder_) counts.unrecorded = std::min(recorder_->unrecorded(), counts.delivered);
  const std::uint64_t of_children = childrens_events_ && !is_child_ ? childrens_events_->load() : 0;
  counts.emitted += of_children;
  counts.dropped += of_children;
  return counts;
}

// Requests stay queued for as long as a handler holds the consumer, so there are only a few.
pipeline::Reading Engine::read_metrics() {
  constexpr int most_waiting = 16;
  constexpr std::chrono::seconds longest_wait{1};
  std::unique_lock lock{metrics_mutex_};
  const auto earlier = metrics_;  // so that this thread frees them, and not the consumer
  lock.unlock();
  bool is_fresh = false;
  if (++waiting_readings_ <= most_waiting || consumer_.is_this_thread()) {
    is_fresh = consumer_.post([this] { collect_metrics(); }, deadline_after(longest_wait));
  } else {
    --waiting_readings_;
  }
  std::map<std::string, std::uint64_t> lost = sinks_.lost();
  lost["callbacks"] += callbacks_.lost();
  lock.lock();
  return {metrics_, is_fresh, counts(), std::move(lost)};
}

void Engine::collect_metrics() {
  --waiting_readings_;
  auto metrics = std::make_shared<pipeline::Metrics>(pipeline_.metrics(sinks_.wants_every_sketch()));
  for (const Schema& schema : known_events()) {  // a counter must be seen at 0, or its first step is missed
    if (schema.category() != "ringtap") metrics->events.emplace(schema.name, 0);
  }
  const std::lock_guard lock{metrics_mutex_};
  metrics_ = std::move(metrics);
}

}  // namespace ringtap::inline RINGTAP_ABI::detail
