#include "monitor/sink_set.hpp"

#include <algorithm>

#include "config/properties.hpp"
#include "core/diagnostics.hpp"
#include "producer/runtime.hpp"
#include "sinks/net/transport.hpp"
#include "sinks/otlp/otlp.hpp"
#include "sinks/tensorboard/tensorboard.hpp"
#include "sinks/webhook/posting_lock.hpp"
#include "sinks/webhook/webhook.hpp"
#include "system/sampler.hpp"

namespace ringtap::monitor {
namespace {

// OTEL_* variables are often set for a whole cluster, and must not keep a program from starting.
void do_without_otlp(const std::exception& error) {
  const std::string_view cause = error.what();
  core::warn("OTLP stays off: " + std::string{cause.substr(cause.find(' ') + 1)});
}

// But for one that an Analyzer has found in another run.
bool is_found_in_recording(const Anomaly& anomaly) { return !anomaly.labels.contains("run"); }

}  // namespace

bool prepare_network(Options& options) {
  const bool is_required =
      options.prometheus.port || !options.webhook.url.empty() || !options.otlp.endpoint.empty();
  if (!is_required && !options.otlp.is_enabled) return false;
  try {
    net::network();
  } catch (const std::system_error& error) {
    core::warn(std::string{error.what()} + ", so its network exporters stay off");
    options.prometheus.port.reset();
    options.webhook.url.clear();
    options.otlp.endpoint.clear();
    options.otlp.is_enabled = false;
    return false;
  } catch (const std::runtime_error& error) {
    if (is_required) throw;
    do_without_otlp(error);
    options.otlp.is_enabled = false;
  }
  return is_required || options.otlp.is_enabled;
}

bool has_output(const Options& options) {
  return !options.directory.empty() || !options.tensorboard_directory.empty() || options.prometheus.port ||
         !options.webhook.url.empty() || options.otlp.is_enabled || !options.otlp.endpoint.empty() ||
         options.log_level;
}

// Sinks are made before the engine can be read, and may send their last metrics after it has gone.
class SinkSet::SharedSource {
 public:
  void set(pipeline::MetricsSource source) {
    const std::lock_guard lock{mutex_};
    source_ = std::move(source);
  }

  std::optional<pipeline::Reading> read() {
    std::unique_lock lock{mutex_};
    const pipeline::MetricsSource source = source_;
    lock.unlock();
    return source();
  }

  std::function<std::uint64_t()> emitted;  // set before any sink has a thread

 private:
  std::mutex mutex_;
  pipeline::MetricsSource source_;
};

SinkSet::SinkSet(const Options& options, bool is_child, std::uint16_t parents_port)
    : process_{config::describe_process(options)},
      buckets_per_octave_{options.prometheus.buckets_per_octave},
      source_{std::make_shared<SharedSource>()} {
  const pipeline::MetricsSource source = std::bind_front(&SharedSource::read, source_);
  if (options.otlp.is_enabled || !options.otlp.endpoint.empty()) try {
      unstarted_ = sinks::make_otlp(options.otlp, process_, source);
      has_otlp_ = !unstarted_.empty();
    } catch (const std::invalid_argument& error) {
      if (!options.otlp.endpoint.empty()) throw;
      do_without_otlp(error);
    }
  if (options.prometheus.port) {
    const auto emitted = [shared = source_] { return shared->emitted(); };
    unstarted_.push_back(endpoint_ =
                             sinks::make_prometheus(options, process_, source, emitted, parents_port));
  }
  const bool is_rank = process_.contains(config::key::rank);
  is_printed_by_run_ =
      is_rank && !options.directory.empty() && options.directory == core::variable(config::followed_variable);
  if (!options.webhook.url.empty()) {
    const auto lock = std::make_shared<const sinks::PostingLock>(options.directory, options.webhook, is_rank);
    const auto is_left = [lock, is_whole = is_recording_whole_](const Anomaly& anomaly) {
      return *is_whole && is_found_in_recording(anomaly) && lock->is_held_elsewhere();
    };
    unstarted_.push_back(sinks::make_webhook(options, is_left));
  }
  if (!options.tensorboard_directory.empty())
    unstarted_.push_back(
        sinks::make_tensorboard(sinks::folder_of_rank(options.tensorboard_directory, process_), is_child));
  if (options.system_interval.count() != 0)
    unstarted_.push_back(sampling::make_sampler(options.system_interval));
}

void SinkSet::start(pipeline::Pipeline& pipeline, pipeline::MetricsSource source,
                    std::function<std::uint64_t()> emitted) {
  pipeline_ = &pipeline;
  if (process_.contains(config::key::rank)) pipeline.mark_as_rank();
  pipeline.tap_anomalies([this](const Anomaly& anomaly) { pass_on(anomaly); });
  pipeline.tap_recoveries([this](const Anomaly& anomaly) { pass_on_end(anomaly); });
  source_->emitted = std::move(emitted);
  source_->set(std::move(source));
  for (std::shared_ptr<Sink>& sink : std::exchange(unstarted_, {})) {
    sinks::SinkThread& thread = run(std::move(sink), false);
    const SinkOptions& wanted = thread.sink().options();
    if (wanted.events.empty()) continue;
    pipeline.dispatcher().attach({"ringtap." + wanted.name, wanted.events,
                                  [&thread](const Event& event) { thread.take(event); },
                                  core::HandlerRank::builtin});
  }
}

sinks::SinkThread& SinkSet::run(std::shared_ptr<Sink> sink, bool is_users) {
  auto thread =
      std::make_unique<sinks::SinkThread>(std::move(sink), process_, core::Runtime::instance().catalogue());
  if (is_finished_) thread->finish();
  if (thread->sink().options().samples_per_second > 0) {
    pipeline_->tap_samples([this](const analysis::Batch& batch) {
      for (const Running& each : running_) each.thread->take(batch);
    });
  }
  const std::lock_guard lock{mutex_};
  return *running_.emplace_back(Running{std::move(thread), is_users}).thread;
}

// A grave one that nothing would get is printed. A recording does not count: nobody may ever read it.
void SinkSet::pass_on(const Anomaly& anomaly) {
  for (const Running& each : running_) each.thread->take(anomaly, sinks::Topic::anomalies);
  const auto wants_it = [&](const Running& each) { return each.thread->wants(anomaly); };
  if (anomaly.severity < Severity::high || std::ranges::any_of(running_, wants_it) ||
      pipeline_->dispatcher().has_user_for(core::anomaly_event) ||
      (is_printed_by_run() && is_found_in_recording(anomaly)))
    return;
  if (print_limit_.allows(anomaly)) {
    sinks::print_if_grave(anomaly);
    printed_.add(anomaly);
  } else if (!std::exchange(has_held_back_, true)) {
    core::warn("anomalies come too fast to be printed; a snapshot, or a callback, has them all");
  }
}

void SinkSet::pass_on_end(const Anomaly& anomaly) {
  for (const Running& each : running_) each.thread->take(anomaly, sinks::Topic::recoveries);
  if (printed_.take(anomaly)) core::warn("resolved: " + anomaly.message);
}

core::HandlerSpec SinkSet::add(std::shared_ptr<Sink> sink, bool is_users) {
  const SinkOptions options = sink->options();
  const std::shared_ptr<sinks::SinkThread> thread{&run(std::move(sink), is_users),
                                                  std::bind_front(&SinkSet::remove, this)};
  return {options.name, options.events, [thread](const Event& event) { thread->take(event); },
          core::HandlerRank::builtin};
}

void SinkSet::remove(const sinks::SinkThread* thread) {
  std::unique_lock lock{mutex_};
  const auto place =
      std::ranges::find(running_, thread, [](const Running& each) { return each.thread.get(); });
  const Running removed = std::move(*place);
  running_.erase(place);
  lock.unlock();
  removed.thread->finish();
  std::erase_if(closing_, [](const Closing& each) { return each.end.is_reached(); });
  closing_.push_back({thread->sink().options().name, thread->ask(), removed.is_users});
}

void SinkSet::tick(std::int64_t time) {
  for (const Running& each : running_) each.thread->tick(time);
}

sinks::Marks SinkSet::flush() {
  sinks::Marks marks;
  for (const Closing& each : closing_) marks.push_back(each.end);
  for (const Running& each : running_) {
    if (is_finished_ || each.thread->sink().options().is_awaited) marks.push_back(each.thread->flush());
  }
  return marks;
}

void SinkSet::finish() noexcept {
  if (std::exchange(is_finished_, true)) return;
  try {
    if (has_otlp_ || endpoint_) source_->set([last = source_->read()] { return last; });
  } catch (const std::exception&) {  // out of memory: the last export reads for itself
  }
  for (const Running& each : running_) each.thread->finish();
}

sinks::Marks SinkSet::closing(std::optional<std::string_view> name) const {
  sinks::Marks marks;
  for (const Closing& each : closing_) {
    if (each.is_users && name.value_or(each.name) == each.name) marks.push_back(each.end);
  }
  return marks;
}

sinks::Marks SinkSet::close_users() {
  sinks::Marks marks = closing();
  for (const Running& each : running_) {
    if (!each.is_users) continue;
    each.thread->finish();
    marks.push_back(each.thread->ask());
  }
  return marks;
}

void SinkSet::stop(sinks::Clock::time_point deadline) noexcept {
  const std::lock_guard lock{mutex_};
  for (const Running& each : running_) each.thread->stop(deadline);
}

bool SinkSet::is_failing() const noexcept {
  const std::lock_guard lock{mutex_};
  return std::ranges::any_of(running_, [](const Running& each) { return each.thread->sink().is_failing(); });
}

std::map<std::string, std::uint64_t> SinkSet::lost() const {
  std::map<std::string, std::uint64_t> counts;
  const std::lock_guard lock{mutex_};
  for (const Running& each : running_) {
    const Sink& sink = each.thread->sink();
    if (sink.options().is_awaited || each.is_users) counts[sink.options().name] += sink.lost();
  }
  return counts;
}

std::string SinkSet::prometheus_text(const pipeline::Reading& reading) const {
  return sinks::prometheus_text(render::metric_set(reading, config::text_of(process_, config::key::rank)),
                                buckets_per_octave_);
}

}  // namespace ringtap::monitor
