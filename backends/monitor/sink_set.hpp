// The sinks of a run: those that its options ask for, and those that are attached later.
#pragma once

#include <mutex>

#include "pipeline/pipeline.hpp"
#include "sinks/printing.hpp"
#include "sinks/prometheus/prometheus.hpp"
#include "sinks/sink_thread.hpp"
#include "sinks/told_anomalies.hpp"

namespace ringtap::monitor {

// Loads the network library if they need it, and returns whether they do. Not under the runtime's lock.
// If only the environment asked for OTLP, and there is no such library, it warns and switches that off.
bool prepare_network(Options& options);

// Whether a process's events or anomalies get out of it, with no call from the program.
bool has_output(const Options& options);

class SinkSet {
 public:
  // Makes the sinks that the options ask for. They have no threads until start().
  // `parents_port` is 0 if there is none.
  SinkSet(const Options& options, bool is_child, std::uint16_t parents_port);
  void start(pipeline::Pipeline& pipeline, pipeline::MetricsSource source,
             std::function<std::uint64_t()> emitted);

  // For the consumer.

  // A handler to attach, under the sink's name. The sink closes when that is detached.
  core::HandlerSpec add(std::shared_ptr<Sink> sink, bool is_users);
  void tick(std::int64_t time);
  // With no recording, or one that misses events, a process leaves nothing to a follower of its job.
  void set_recording_whole(bool is_whole) noexcept {
    is_recording_whole_->store(is_whole, std::memory_order_relaxed);
  }
  sinks::Marks flush();
  void finish() noexcept;  // from now on, flush() gives the marks of their ends

  // The ends of the user's sinks that were detached: all of them, or those of this name.
  sinks::Marks closing(std::optional<std::string_view> name = {}) const;
  sinks::Marks close_users();

  // From any thread.

  void stop(sinks::Clock::time_point deadline) noexcept;
  bool is_failing() const noexcept;
  std::map<std::string, std::uint64_t> lost() const;
  const sinks::Endpoint* endpoint() const noexcept { return endpoint_.get(); }  // null with no port
  std::string prometheus_text(const pipeline::Reading& reading) const;
  const Properties& process() const noexcept { return process_; }
  bool is_printed_by_run() const noexcept { return is_printed_by_run_ && *is_recording_whole_; }
  bool wants_every_sketch() const noexcept { return has_otlp_; }

 private:
  struct Running {
    std::unique_ptr<sinks::SinkThread> thread;
    bool is_users;
  };

  struct Closing {
    std::string name;
    sinks::SinkThread::Mark end;
    bool is_users;
  };

  class SharedSource;

  sinks::SinkThread& run(std::shared_ptr<Sink> sink, bool is_users);
  void pass_on(const Anomaly& anomaly);
  void pass_on_end(const Anomaly& anomaly);
  void remove(const sinks::SinkThread* thread);

  const Properties process_;
  const int buckets_per_octave_;
  const std::shared_ptr<SharedSource> source_;
  std::vector<std::shared_ptr<Sink>> unstarted_;
  std::shared_ptr<sinks::Endpoint> endpoint_;
  bool has_otlp_ = false;
  bool is_printed_by_run_ = false;
  const std::shared_ptr<std::atomic<bool>> is_recording_whole_ = std::make_shared<std::atomic<bool>>(false);

  pipeline::Pipeline* pipeline_ = nullptr;
  mutable std::mutex mutex_;  // the consumer holds it to change `running_`, and the others to read that
  std::vector<Running> running_;
  std::vector<Closing> closing_;
  sinks::PrintLimit print_limit_;
  sinks::ToldAnomalies printed_;
  bool has_held_back_ = false;
  bool is_finished_ = false;
};

}  // namespace ringtap::monitor
