// What stands behind a Monitor: the consumer's thread, the pipeline and the backends, wired together.
// It is shared, so that subscriptions can outlive the Monitor, and a handler can end it.
#pragma once

#include <memory>
#include <thread>

#include <ringtap/monitor.hpp>

#include "consumer/consumer.hpp"
#include "export/backend_thread.hpp"
#include "monitor/pipeline.hpp"

namespace ringtap {
inline namespace RINGTAP_ABI {
namespace detail {

class Engine : public std::enable_shared_from_this<Engine> {
 public:
  // Takes valid options. Use start(), which also begins the run.
  Engine(const Options& options, boost::intrusive_ptr<core::RingPool> pool, core::ExperimentId experiment);
  static std::shared_ptr<Engine> start(const Options& options);

  // Ends the run, and waits for all that was emitted to be delivered.
  void stop() noexcept;

  // From now on no user's handler is called. Waits for a call in progress.
  void silence_users() noexcept;

  bool is_consumer_thread() const noexcept { return consumer_.is_this_thread(); }

  // True in the child of a fork(). There the engine has no threads, and nothing of it may be touched.
  bool is_orphaned() const noexcept;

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
  Subscription attach_logger(LogLevel level, EventPatterns events);
  Status flush(std::chrono::nanoseconds timeout);
  Counts counts() const noexcept { return consumer_.counts(); }

 private:
  using Marks = std::vector<exporters::BackendThread::Mark>;

  void run(const std::function<void()>& task);
  void feed(std::span<const core::Record> records);
  Marks flush_backends();

  const unsigned forks_at_birth_;
  std::atomic<bool> stopped_{false};

  // A backend belongs to its handler. Once that is detached, its last mark is waited for in its place.
  std::vector<exporters::BackendThread*> backends_;
  Marks closed_backends_;

  monitor::Pipeline pipeline_;
  core::Consumer consumer_;
  std::thread thread_;
};

}  // namespace detail
}  // namespace RINGTAP_ABI
}  // namespace ringtap
