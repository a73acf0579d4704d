// Events and anomalies on their way from the consumer to the thread that runs Python's callbacks.
#pragma once

#include <sys/eventfd.h>

#include <deque>
#include <mutex>

#include "event_copy.hpp"

namespace ringtap::python {

// The consumer never waits for Python: what finds no room is counted. Events cannot crowd anomalies out.
class CallbackQueue {
 public:
  CallbackQueue() {
    if (descriptor < 0)
      throw std::system_error{errno, std::generic_category(), "ringtap: callbacks need a descriptor"};
  }
  ~CallbackQueue() { close(descriptor); }

  void put(std::uint64_t handler, const Event& event) { push({handler, EventCopy{event}}); }
  void put(std::uint64_t handler, const Anomaly& anomaly) { push({handler, to_json(anomaly)}); }

  // The oldest few, as pairs of a handler's number and either an Event's arguments or an anomaly's JSON.
  // No Python object is made under the lock: that could run any code, by the garbage collector.
  nb::list take() {
    std::vector<Item> taken;
    for (const std::lock_guard lock{mutex_}; !items_.empty() && taken.size() != 256; items_.pop_front()) {
      room_[items_.front().argument.index()] += items_.front().size();
      taken.push_back(std::move(items_.front()));
    }
    nb::list pairs;
    for (const auto& [handler, argument] : taken) {
      const auto* event = std::get_if<EventCopy>(&argument);
      pairs.append(nb::make_tuple(handler, event ? event->arguments() : to_str(std::get<1>(argument))));
    }
    return pairs;
  }

  // Written when the queue stops being empty. Python waits on it, and so has no frame of ours on its stack
  // when the interpreter ends.
  const int descriptor = eventfd(0, EFD_CLOEXEC);
  std::atomic<std::uint64_t> accepted{0};
  std::atomic<std::uint64_t> refused{0};

 private:
  struct Item {
    std::uint64_t handler;
    std::variant<EventCopy, std::string> argument;

    std::size_t size() const { return argument.index() == 0 ? std::get<0>(argument).records.size() : 1; }
  };

  void push(Item item) {
    const std::lock_guard lock{mutex_};
    std::size_t& room = room_[item.argument.index()];
    if (item.size() > room) {
      ++refused;
      return;
    }
    room -= items_.emplace_back(std::move(item)).size();
    ++accepted;
    if (items_.size() == 1) eventfd_write(descriptor, 1);
  }

  std::mutex mutex_;
  std::deque<Item> items_;
  std::array<std::size_t, 2> room_{262'144, 16'384};  // for events' records (some 50 MB), and for anomalies
};

}  // namespace ringtap::python
