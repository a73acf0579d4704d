// A Monitor's run, across fork(). The process that made the Monitor has an engine from the start. A child
// gets one of its own when it first needs it, with the same options and logger, and none of the parent's
// handlers.
#pragma once

#include <memory>

#include "monitor/engine.hpp"

namespace ringtap::inline RINGTAP_ABI::detail {

class Run {
 public:
  // Takes valid options. Use begin().
  explicit Run(Options options);
  ~Run();

  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  // Throws as the Monitor's constructor does. A run that this process has only inherited is ended first.
  // A spawned worker's recording is a child's, like a forked one's.
  static std::shared_ptr<Run> begin(const Options& options, bool is_spawned_worker = false);

  // The last to begin, while its Monitor lives.
  static std::shared_ptr<Run> latest();

  // This process's. Null in a child that has none yet, or whose run ended before it had one.
  Engine* engine() const noexcept;

  // Gives a child its engine, unless the run has ended.
  Engine* engine_on_demand();

  // From now on no engine is started. Returns the one that there is to stop.
  Engine* end() noexcept;
  bool has_ended() const noexcept { return has_ended_.load(); }
  // Whether an exception is passing that was not when the run began, and the run goes on in this process.
  bool is_being_unwound() const noexcept;
  bool uses_network() const noexcept { return uses_network_; }

 private:
  static void resume_latest() noexcept;
  void start(const Inheritance& inherited);

  Options options_;
  domains::OperatorSource operators_;  // read once, so that a child needs no file
  const unsigned forks_at_birth_;
  const int exceptions_at_birth_ = std::uncaught_exceptions();
  bool uses_network_ = false;

  // Changed under the runtime's lock.
  std::shared_ptr<Engine> owned_;
  std::atomic<Engine*> engine_{nullptr};
  std::atomic<bool> has_ended_{false};
};

// Has exit() end the latest run, and the end of the program's last thread call exit().
void watch_exit(bool uses_network);

// Call it on attaching a user's handler: all that exists by now is to outlive the handler's last call.
void silence_early_at_exit();

}  // namespace ringtap::inline RINGTAP_ABI::detail
