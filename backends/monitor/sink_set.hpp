// The sinks of a run: those that its options ask for, and those that are attached later.
#pragma once

#include <mutex>

#include "pipeline/pipeline.hpp"
#include "sinks/sink_thread.hpp"

namespace ringtap::monitor {

// Loads the network library if they need it, and returns whether they do. Not under the runtime's lock.
// If only the environment asked for OTLP, and there is no such library, it warns and switches that off.
bool prepare_network(Options& options);

class SinkSet {
 public:
  // Makes the sinks that the options ask for, and so takes the port. They have no threads until start().
  SinkSet(const Options& options, bool is_child);
  void start(pipeline::Pipeline& pipeline, pipeline::MetricsSource source);

  // For the consumer.

  // A handler to attach, under the sink's name. The sink closes when that is detached.
  core::HandlerSpec add(std::shared_ptr<Sink> sink, bool is_users);
  void tick(std::int64_t time);
  sinks::Marks flush();
  void finish() noexcept;  // from now on, flush() gives the marks of their ends

  // The ends of the user's sinks that were detached: all of them, or those of this name.
  sinks::Marks closing(std::optional<std::string_view> name = {}) const;
  sinks::Marks close_users();

  // From any thread.

  void stop(sinks::Clock::time_point deadline) noexcept;
  bool is_failing() const noexcept;
  std::map<std::string, std::uint64_t> lost() const;
  std::optional<std::uint16_t> prometheus_port() const noexcept { return prometheus_port_; }
  std::string prometheus_text(const pipeline::Reading& reading) const;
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
  void remove(const sinks::SinkThread* thread);

  const Properties process_;
  const int buckets_per_octave_;
  const std::shared_ptr<SharedSource> source_;
  std::vector<std::shared_ptr<Sink>> unstarted_;
  std::optional<std::uint16_t> prometheus_port_;
  bool has_otlp_ = false;

  pipeline::Pipeline* pipeline_ = nullptr;
  mutable std::mutex mutex_;  // the consumer holds it to change `running_`, and the others to read that
  std::vector<Running> running_;
  std::vector<Closing> closing_;
  bool is_finished_ = false;
};

}  // namespace ringtap::monitor
