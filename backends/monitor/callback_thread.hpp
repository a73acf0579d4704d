// The thread that calls a program's callbacks for anomalies and their ends, so that a slow one holds up no
// drain.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include <ringtap/anomaly.hpp>

#include "sinks/anomaly_queue.hpp"

namespace ringtap::monitor {

using sinks::Topic;

// The name of the event that stands for it.
std::string event_of(Topic topic);

// From any thread. Nobody joins the thread, so a callback may end the Monitor, or the program.
class CallbackThread {
 public:
  using Clock = std::chrono::steady_clock;
  using Function = std::function<void(const Anomaly&)>;
  using ReportFailure = std::function<void(const std::string& id, const std::string& reason)>;

  struct Callback;

  CallbackThread();
  ~CallbackThread();

  CallbackThread(const CallbackThread&) = delete;
  CallbackThread& operator=(const CallbackThread&) = delete;

  // The first starts the thread. What is queued for a callback is skipped once nobody owns it.
  std::shared_ptr<Callback> make(Function function, Topic topic, ReportFailure report);
  void name(const std::shared_ptr<Callback>& callback, const std::string& id);
  void put(const std::weak_ptr<Callback>& callback, const Anomaly& anomaly);

  // Null if no callback has this id. From then on none has.
  std::shared_ptr<Callback> unname(std::string_view id);
  void unname_all();

  // Until no call of the callback that has or had this id is in progress, unless on the thread itself.
  void wait_for_call(std::string_view id) const;

  // None is called from now on. The graver anomalies that were queued are printed instead.
  void silence();

  bool is_this_thread() const noexcept;

  // Goes up with each call.
  std::uint64_t calls() const;

  // For what is queued now, and a call in progress. On the thread itself it returns true at once.
  bool wait(Clock::time_point deadline) const;

  // Calls that there was no room for.
  std::uint64_t lost() const;

 private:
  struct Shared;
  const std::shared_ptr<Shared> shared_;
};

}  // namespace ringtap::monitor
