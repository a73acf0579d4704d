// Events and anomalies on their way from the consumer to the thread that runs Python's callbacks.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "event_copy.hpp"
#include "sinks/anomaly_queue.hpp"

namespace ringtap::python {

// The consumer never waits for Python: what finds no room is counted. Events cannot crowd anomalies out, nor
// mild anomalies worse ones. All come in order, but an anomaly that has waited for a second goes first.
//
// Its waits are the C++ library's, and not Python's, which gevent replaces.
class CallbackQueue {
 public:
  void put(std::uint64_t handler, const Event& event) {
    EventCopy copy{event};
    const std::lock_guard lock{mutex_};
    if (has_ended_ || copy.records.size() > room_for_records_) return void(++refused_);
    room_for_records_ -= copy.records.size();
    events_.push_back({handler, std::move(copy), ++events_accepted_, anomalies_.mark()});
    if (events_.size() == 1) changed_.notify_all();
  }

  void put(std::uint64_t handler, const Anomaly& anomaly) {
    std::string json = to_json(anomaly);
    const std::lock_guard lock{mutex_};
    if (has_ended_) return void(++refused_);
    anomalies_.put({handler, std::move(json)}, anomaly.severity);
    refused_ += anomalies_.take_lost();
    changed_.notify_all();
  }

  // The thread ends once the queue is empty.
  void close() {
    const std::lock_guard lock{mutex_};
    is_closed_ = true;
    changed_.notify_all();
  }

  // Says that the last items taken have been delivered, and waits for the next few: pairs of a handler's
  // number and either an Event's arguments or an anomaly's JSON. None come after close(). No Python object is
  // made under the lock: that could run any code, by the garbage collector.
  nb::list take() {
    std::vector<Queued> events;
    std::optional<Alarm> anomaly;
    {
      const WithoutGil released;
      std::unique_lock lock{mutex_};
      finished_ = taken_;
      changed_.notify_all();
      changed_.wait(lock, [&] { return is_closed_ || !events_.empty() || !anomalies_.empty(); });
      for (; is_event_next() && events.size() != events_at_once; events_.pop_front()) {
        room_for_records_ += events_.front().event.records.size();
        events.push_back(std::move(events_.front()));
      }
      if (events.empty() && !anomalies_.empty()) anomaly = anomalies_.pop();
      has_ended_ = !anomaly && events.empty();
      taken_ += has_ended_ ? 0U : 1U;
    }
    nb::list pairs;
    for (const Queued& each : events) pairs.append(nb::make_tuple(each.handler, each.event.arguments()));
    if (anomaly) pairs.append(nb::make_tuple(anomaly->handler, to_str(anomaly->json)));
    return pairs;
  }

  // For all that is in the queue when it is made.
  struct Mark {
    std::uint64_t events;
    std::uint64_t anomalies;
    std::optional<std::uint64_t> taken{};  // once those have all left the queue
  };

  Mark mark() {
    const std::lock_guard lock{mutex_};
    return {events_accepted_, anomalies_.mark()};
  }

  bool wait_for(Mark& mark, double seconds) {
    std::unique_lock lock{mutex_};
    return changed_.wait_for(lock, from_seconds(seconds), [&] {
      if (!mark.taken && anomalies_.has_passed(mark.anomalies) &&
          (events_.empty() || events_.front().number > mark.events))
        mark.taken = taken_;
      return mark.taken && finished_ >= *mark.taken;
    });
  }

  std::uint64_t refused() const noexcept { return refused_; }

 private:
  static constexpr std::size_t events_at_once = 64;

  struct Queued {
    std::uint64_t handler;
    EventCopy event;
    std::uint64_t number;
    std::uint64_t anomalies_before;  // a mark
  };

  struct Alarm {
    std::uint64_t handler;
    std::string json;
  };

  bool is_event_next() const noexcept {
    return !events_.empty() && anomalies_.has_passed(events_.front().anomalies_before) &&
           !anomalies_.is_behind();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Queued> events_;
  sinks::AnomalyQueue<Alarm> anomalies_{16'384};
  std::size_t room_for_records_ = 262'144;  // some 50 MB
  std::uint64_t events_accepted_ = 0;
  std::uint64_t taken_ = 0;  // batches
  std::uint64_t finished_ = 0;
  std::atomic<std::uint64_t> refused_{0};
  bool is_closed_ = false;
  bool has_ended_ = false;  // its thread has, as after a stop() that timed out
};

}  // namespace ringtap::python
