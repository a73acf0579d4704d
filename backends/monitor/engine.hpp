// What stands behind a Monitor in one process: the consumer's thread, the pipeline and the sinks, wired
// together. It is shared, so that subscriptions can outlive the Monitor, and a handler can end it.
#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include <ringtap/monitor.hpp>

#include "consumer/consumer.hpp"
#include "monitor/callback_thread.hpp"
#include "monitor/limit_check.hpp"
#include "monitor/lookout.hpp"
#include "monitor/resumption.hpp"
#include "monitor/sink_set.hpp"
#include "monitor/trial.hpp"
#include "pipeline/pipeline.hpp"
#include "recording/recorder.hpp"

namespace ringtap::inline RINGTAP_ABI::detail {

struct LogSettings {
  LogLevel level;
  EventPatterns events;
};

// What the engine of a forked child takes over from its parent's.
struct Inheritance {
  bool is_child = false;
  recording::ParentRecording recording{};
  std::uint16_t port = 0;
  std::optional<LogSettings> log{};
  // Where the run has no output: the events of its children, which get nowhere. All its processes map it.
  std::shared_ptr<std::atomic<std::uint64_t>> childrens_events{};
};

class Engine : public std::enable_shared_from_this<Engine> {
 public:
  // Takes valid options. Use start(), which also begins the run.
  Engine(const Options& options, const domains::OperatorSource& operators, const core::RingSettings& rings,
         core::ExperimentId experiment, const Inheritance& inherited);

  // Under the runtime's lock. `resume` is the runtime's.
  static std::shared_ptr<Engine> start(const Options& options, const domains::OperatorSource& operators,
                                       const Inheritance& inherited, void (*resume)() noexcept);

  // Ends the run, and waits for all that was emitted to be delivered and written. Later calls wait no
  // longer than the first.
  Status stop(std::chrono::nanoseconds timeout) noexcept;

  // The same, and then detaches all handlers and sinks, however long they take to finish.
  void shut_down();

  // For the thread in exit(). From now on no user's handler is called. Waits for a call in progress, and for
  // users' sinks to close.
  void prepare_for_exit() noexcept;

  // True in the child of a fork(). There the engine has no threads, and nothing of it may be touched,
  // but for as_parent().
  bool is_orphaned() const noexcept;
  Inheritance as_parent() const;

  // Runs `task` with the pipeline, on the consumer's thread, and returns what it does or throws.
  template <class Task>
  auto call(Task&& task) {
    using Result = decltype(task(pipeline_));
    if constexpr (std::is_void_v<Result>) {
      run([&] { task(pipeline_); });
    } else {
      Result result{};
      run([&] { result = task(pipeline_); });
      return result;
    }
  }

  Subscription attach(core::HandlerSpec handler);
  Subscription attach_callback(monitor::CallbackThread::Function function, monitor::Topic topic);
  Subscription attach_logger(LogSettings settings);
  Subscription attach_sink(std::shared_ptr<Sink> sink, bool is_users);
  Status detach(std::string_view id, std::optional<core::HandlerSerial> serial);
  void report_failure(std::string_view id, std::string_view event, std::string_view reason);
  Status flush(std::chrono::nanoseconds timeout);
  Counts counts() const noexcept;

  // As a pipeline::MetricsSource.
  pipeline::Reading read_metrics();
  const monitor::SinkSet& sink_set() const noexcept { return sinks_; }

 private:
  using Clock = std::chrono::steady_clock;
  using Marks = sinks::Marks;

  struct Settings {
    std::string detached;
    std::string disabled;

    bool operator==(const Settings&) const = default;
  };

  void run(const std::function<void()>& task);
  void feed(std::span<const core::Record> records);
  void start_sinks(const Options& options, const Inheritance& inherited);
  void end_pipeline() noexcept;
  void silence_users() noexcept;
  void record_the_rest() noexcept;
  void look_around();
  void note_settings();
  void collect_metrics();
  void wait_for_ends(const Marks& marks, Clock::time_point deadline) const;
  Marks flush_sinks();
  Status flush_by(Clock::time_point deadline);
  Status wait_until_written(const Marks& marks, Clock::time_point deadline) const;

  const unsigned forks_at_birth_;
  std::atomic<Clock::time_point> stop_deadline_{Clock::time_point::max()};  // until stop() is called

  const bool is_child_;
  const std::shared_ptr<std::atomic<std::uint64_t>> childrens_events_;
  std::optional<LogSettings> log_;  // under the runtime's lock, for a child to read
  monitor::CallbackThread callbacks_;

  // Before the recorder, so that a bad URL leaves no empty recording.
  monitor::SinkSet sinks_;
  std::atomic<bool> has_users_sinks_{false};
  std::atomic<int> waiting_readings_{0};
  std::mutex metrics_mutex_;
  std::shared_ptr<const pipeline::Metrics> metrics_ = std::make_shared<pipeline::Metrics>();  // the last read

  const std::unique_ptr<recording::Recorder> recorder_;  // null with no directory
  const boost::intrusive_ptr<core::RingPool> pool_;

  // The consumer's own.
  monitor::Resumption resumption_;
  monitor::LimitCheck limit_check_;
  monitor::Lookout lookout_;
  std::optional<monitor::Trial> trial_ = monitor::Trial::find();
  Settings recorded_settings_;
  std::optional<unsigned> noted_switches_;  // Runtime::switches() for those
  bool exits_from_handler_ = false;
  bool is_abandoned_ = false;  // the pipeline gets nothing more

  pipeline::Pipeline pipeline_;
  core::Consumer consumer_;
  std::thread thread_;
};

}  // namespace ringtap::inline RINGTAP_ABI::detail
