#include "monitor/callback_thread.hpp"

#include <condition_variable>
#include <mutex>

#include <ringtap/events/self.hpp>

#include "consumer/dispatcher.hpp"
#include "core/thread.hpp"
#include "sinks/printing.hpp"
#include "sinks/told_anomalies.hpp"

namespace ringtap::monitor {
namespace {

constexpr std::size_t most_calls_waiting = 16'384;

thread_local const void* callbacks_of_this_thread = nullptr;

}  // namespace

std::string event_of(Topic topic) {
  return std::string{topic == Topic::anomalies ? self::AnomalyRaised::schema().name
                                               : self::Recovered::schema().name};
}

struct CallbackThread::Callback {
  const Function function;
  const Topic topic;
  const ReportFailure report;
  std::string id{};            // set before the first call
  std::uint64_t failures = 0;  // the thread's own

  void call(const Anomaly& anomaly) noexcept try {
    try {
      function(anomaly);
    } catch (const std::exception& error) {
      fail(error.what());
    } catch (...) {
      fail("an exception that is no std::exception");
    }
  } catch (const std::exception&) {  // out of memory
  }

  void fail(const char* reason) {
    if (core::warn_of_failure(id, event_of(topic), reason, ++failures)) report(id, reason);
  }
};

struct CallbackThread::Shared {
  struct Call {
    std::weak_ptr<Callback> callback;
    Anomaly anomaly;
  };

  // What a callback has captured may use the Monitor as it dies, so none dies under the mutex.
  void run() {
    callbacks_of_this_thread = this;
    std::unique_lock lock{mutex};
    for (;;) {
      changed.wait(lock, [&] { return is_closed || !queue.empty(); });
      if (queue.empty()) return;
      const Call call = queue.pop();
      std::shared_ptr<Callback> callback = is_silenced ? nullptr : call.callback.lock();
      const bool is_due = callback && note_call(callback->topic, call.anomaly);
      calling = callback ? callback->id : "";
      ++begun;
      lock.unlock();
      if (is_due) callback->call(call.anomaly);
      callback.reset();
      lock.lock();
      calling.clear();
      ++ended;
      changed.notify_all();
    }
  }

  // Returns whether to make it. Without anomaly callbacks, an end is all that the program asks to hear.
  bool note_call(Topic topic, const Anomaly& anomaly) noexcept try {
    if (topic == Topic::anomalies) told.add(anomaly);
    return topic == Topic::anomalies || told.contains(anomaly) ||
           std::ranges::none_of(by_id,
                                [](const auto& each) { return each.second->topic == Topic::anomalies; });
  } catch (const std::exception&) {  // out of memory
    return true;
  }

  std::mutex mutex;
  std::condition_variable changed;
  sinks::AnomalyQueue<Call> queue{most_calls_waiting};
  std::map<std::string, std::shared_ptr<Callback>, std::less<>> by_id;
  sinks::ToldAnomalies told;
  std::string calling;  // its id
  std::uint64_t begun = 0;
  std::uint64_t ended = 0;
  std::uint64_t lost = 0;
  bool has_thread = false;
  bool is_silenced = false;
  bool is_closed = false;
};

CallbackThread::CallbackThread() : shared_{std::make_shared<Shared>()} {}

CallbackThread::~CallbackThread() {
  const std::lock_guard lock{shared_->mutex};
  shared_->is_closed = true;
  shared_->changed.notify_all();
}

auto CallbackThread::make(Function function, Topic topic, ReportFailure report) -> std::shared_ptr<Callback> {
  auto callback = std::make_shared<Callback>(Callback{std::move(function), topic, std::move(report)});
  const std::lock_guard lock{shared_->mutex};
  if (!shared_->has_thread)
    core::start_thread("ringtap-alerts", [shared = shared_] { shared->run(); }).detach();
  shared_->has_thread = true;
  return callback;
}

void CallbackThread::name(const std::shared_ptr<Callback>& callback, const std::string& id) {
  const std::lock_guard lock{shared_->mutex};
  callback->id = id;
  shared_->by_id.emplace(id, callback);
}

void CallbackThread::put(const std::weak_ptr<Callback>& callback, const Anomaly& anomaly) {
  const std::lock_guard lock{shared_->mutex};
  shared_->queue.put({callback, anomaly}, anomaly.severity);
  const std::uint64_t lost = shared_->queue.take_lost();
  if (lost != 0 && shared_->lost == 0)
    core::warn("the anomaly callbacks cannot keep up; the mildest anomalies are left out, and counted");
  shared_->lost += lost;
  shared_->changed.notify_all();
}

auto CallbackThread::unname(std::string_view id) -> std::shared_ptr<Callback> {
  const std::lock_guard lock{shared_->mutex};
  const auto found = shared_->by_id.find(id);
  return found != shared_->by_id.end() ? std::move(shared_->by_id.extract(found).mapped()) : nullptr;
}

void CallbackThread::unname_all() {
  decltype(shared_->by_id) dying;
  const std::lock_guard lock{shared_->mutex};
  dying.swap(shared_->by_id);
}

void CallbackThread::wait_for_call(std::string_view id) const {
  if (is_this_thread()) return;
  std::unique_lock lock{shared_->mutex};
  const std::uint64_t begun = shared_->begun;
  shared_->changed.wait(lock, [&] { return shared_->calling != id || shared_->ended >= begun; });
}

void CallbackThread::silence() {
  std::unique_lock lock{shared_->mutex};
  shared_->is_silenced = true;
  std::vector<Shared::Call> unheard = shared_->queue.take_in_order();
  shared_->changed.notify_all();
  lock.unlock();
  std::erase_if(unheard, [](const Shared::Call& call) { return call.anomaly.ended.has_value(); });
  for (const Shared::Call& call : unheard) {
    if (call.callback.lock() == unheard.front().callback.lock()) sinks::print_if_grave(call.anomaly);
  }
}

bool CallbackThread::is_this_thread() const noexcept { return callbacks_of_this_thread == shared_.get(); }

std::uint64_t CallbackThread::calls() const {
  const std::lock_guard lock{shared_->mutex};
  return shared_->ended;
}

bool CallbackThread::wait(Clock::time_point deadline) const {
  if (is_this_thread()) return true;
  std::unique_lock lock{shared_->mutex};
  const std::uint64_t mark = shared_->queue.mark();
  if (!shared_->changed.wait_until(lock, deadline, [&] { return shared_->queue.has_passed(mark); }))
    return false;
  const std::uint64_t begun = shared_->begun;
  return shared_->changed.wait_until(lock, deadline, [&] { return shared_->ended >= begun; });
}

std::uint64_t CallbackThread::lost() const {
  const std::lock_guard lock{shared_->mutex};
  return shared_->lost;
}

}  // namespace ringtap::monitor
