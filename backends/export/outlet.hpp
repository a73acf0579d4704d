// A backend that takes the results of analysis to another tool, on a thread of its own.
#pragma once

#include <atomic>
#include <utility>
#include <vector>

#include "export/metrics.hpp"
#include "export/worker.hpp"

namespace ringtap::exporters {

using Clock = std::chrono::steady_clock;

// What an outlet's thread tells of itself. Any thread may read it.
class Health {
 public:
  std::atomic<std::uint64_t> lost{0};  // anomalies, samples or data points
  std::atomic<bool> is_failing{false};

  // For an outlet that may have nothing more to send: its failure is over once a flush has told of it.
  void note(bool has_failed) noexcept {
    is_failing = has_failed;
    is_told_ = false;
  }
  void end(Worker::Round round) noexcept {
    if ((round.is_asked || round.is_last) && std::exchange(is_told_, true)) is_failing = false;
  }

 private:
  bool is_told_ = false;
};

// None of these waits. Unless it says otherwise, each is for the consumer.
class Outlet {
 public:
  virtual ~Outlet() = default;

  virtual const char* name() const noexcept = 0;

  // Once, before the consumer runs. Until then it has no thread.
  virtual void start(const MetricsSource& source) = 0;

  virtual void take(const analysis::Batch& /*batch*/) {}
  virtual void take(const Anomaly& /*anomaly*/) {}
  virtual void tick(std::int64_t /*time*/) {}

  // Adds a mark for all that it has taken.
  virtual void flush(std::vector<Worker::Mark>& /*marks*/) {}

  // From any thread: the run is ending, and nobody will wait past this.
  virtual void wind_down(Clock::time_point /*deadline*/) noexcept {}

  // It gets nothing more. Marks made after this are of its thread's end.
  virtual void finish() {}

  // From any thread. Null if it has nothing to lose.
  virtual const Health* health() const noexcept { return nullptr; }
};

}  // namespace ringtap::exporters
