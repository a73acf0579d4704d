// The interface of every output: the log, Prometheus, OTLP, the webhook, TensorBoard, the recording, yours.
#pragma once

#include <atomic>
#include <chrono>

#include <ringtap/anomaly.hpp>

namespace ringtap {
namespace sinks {
class SinkThread;
}
inline namespace RINGTAP_ABI {

/// What a sink wants. Nothing else is copied for it.
struct SinkOptions {
  /// Its id for Monitor::detach(), and its name in warnings and in the metric `backend_lost`.
  std::string name{};
  EventPatterns events{};                             ///< for on_event(); some 65,000 can wait
  LogLevel least_level = LogLevel::debug;             ///< of those events
  std::optional<Severity> anomalies = Severity::low;  ///< the mildest for on_anomaly(); 2,048 can wait
  /// For on_sample(); 0 takes none. A series gives 100,000 samples in full, and from then on this many a
  /// second: if it is faster, the lowest and the highest of each stretch.
  double samples_per_second = 0;
  bool is_awaited = true;  ///< whether Monitor::flush() waits for it; stop() always does
};

struct SeriesInfo {
  std::size_t index = 0;  ///< from 0, in order of appearance within one process
  std::string name;
  Labels labels;
  std::string unit;  ///< "s" for a duration
  Preset preset = Preset::none;
  SeriesRole role = SeriesRole::gauge;
};

struct SeriesSample {
  const SeriesInfo& series;  ///< lasts until the sink's next open(), or its close()
  double value;              ///< may be NaN or infinite
  std::uint64_t row;         ///< its place in the series, from 0
  std::optional<std::int64_t> step;
  std::optional<Time> time;
};

/// What found no room in a sink's queues. Of anomalies, the mildest are left out first.
struct Losses {
  std::uint64_t events = 0;
  std::uint64_t anomalies = 0;
  std::uint64_t samples = 0;
};

/// Override what you need, and give it to Monitor::attach_sink() or to ringtap::analyze().
///
/// Under a Monitor a sink has a thread of its own, which makes every call but on_stop(). So it may block,
/// and needs no lock: the program and the analysis go on, and what finds no room is counted. Events,
/// anomalies and each series' samples keep their own order, but not their order among each other. Once
/// an anomaly has waited for a second, the worst come first.
///
/// If a call throws, the first time gets a warning, what it was given counts as lost, and the next flush
/// returns Status::write_failed. The sink stays attached.
class RINGTAP_API Sink {
 public:
  static constexpr std::chrono::hours until_woken{1};

  explicit Sink(SinkOptions options) : options_{std::move(options)} {}
  virtual ~Sink();

  const SinkOptions& options() const noexcept { return options_; }

  /// Comes first, with the properties of the process: `program`, `host`, `pid`, `rank` and others.
  virtual void open(const Properties& /*process*/) {}

  /// Each argument lasts until the call returns.
  virtual void on_event(const Event& /*event*/) {}
  virtual void on_anomaly(const Anomaly& /*anomaly*/) {}
  virtual void on_sample(const SeriesSample& /*sample*/) {}

  /// The end of an incident that on_anomaly() was given: that anomaly once more, with `ended` set and a
  /// message that says so. Ends wait in the anomalies' queue, and one that is lost counts as an anomaly.
  virtual void on_recovery(const Anomaly& /*anomaly*/) {}

  /// They are counted already. Unless it is overridden, the first call prints a warning.
  virtual void on_lost(const Losses& losses);

  /// For work on a timer. Called whenever the queues have been emptied; returns the longest wait until the
  /// next call.
  virtual std::chrono::nanoseconds poll() { return until_woken; }

  /// Writes whatever was held back. Called for Monitor::flush(), and before close().
  virtual void flush() {}

  /// Comes last: on detaching, at the Monitor's end, or at exit().
  virtual void close() {}

  /// Called once before close(), on another thread, so that the sink can cut a long wait short. It must not
  /// block. Nobody waits for the sink past `deadline`.
  virtual void on_stop(std::chrono::steady_clock::time_point /*deadline*/) noexcept {}

  /// From any thread: the events, anomalies, samples or data points that it has left out.
  std::uint64_t lost() const noexcept { return lost_; }

  /// From any thread: whether its last write failed. That ends once a flush has reported it.
  bool is_failing() const noexcept { return is_failing_; }

 protected:
  /// For a sink that opens, uses and closes all its files and sockets in its own calls, other than on_stop().
  /// Its thread then has descriptors of its own, which the program cannot close and a fork() does not
  /// inherit. It has none of the program's, not even standard error.
  struct OwnDescriptors {
    bool are_wanted = true;
  };
  Sink(SinkOptions options, OwnDescriptors own)
      : options_{std::move(options)}, has_own_descriptors_{own.are_wanted} {}

  void count_lost(std::uint64_t items) noexcept { lost_ += items; }
  void set_failing(bool has_failed) noexcept {
    is_failing_ = has_failed;
    is_failure_reported_ = false;
  }

 private:
  friend class sinks::SinkThread;

  const SinkOptions options_;
  const bool has_own_descriptors_ = false;
  std::atomic<std::uint64_t> lost_{0};
  std::atomic<bool> is_failing_{false};
  std::atomic<bool> has_thread_{false};
  bool is_failure_reported_ = false;
  bool has_warned_of_losses_ = false;
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
