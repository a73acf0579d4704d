// Events and anomalies on their way from the consumer to the thread that runs Python's callbacks.
#pragma once

#include <deque>
#include <mutex>
#include <variant>

#include <ringtap/anomaly.hpp>

#include "interpreter.hpp"

namespace ringtap::python {

// The consumer never waits for Python: what finds no room is counted. Events cannot crowd anomalies out.
class Inbox {
 public:
  Inbox();
  ~Inbox();
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  void put(std::uint64_t recipient, const Event& event);
  void put(std::uint64_t recipient, const Anomaly& anomaly);

  // An eventfd, which is written when the inbox stops being empty. Python waits on it, and so has no frame
  // of ours on its stack when the interpreter ends.
  int bell() const noexcept { return bell_; }

  // The oldest few, as pairs of a recipient and either an event's tuple or an anomaly's JSON.
  nb::list take();

  std::uint64_t accepted() const;
  std::uint64_t refused() const;

 private:
  struct Letter {
    std::uint64_t recipient;
    std::variant<std::vector<detail::Record>, std::string> contents;
  };

  void add(Letter letter);

  const int bell_;
  mutable std::mutex mutex_;
  std::deque<Letter> letters_;
  std::size_t records_ = 0;
  std::size_t anomalies_ = 0;
  std::uint64_t accepted_ = 0;
  std::uint64_t refused_ = 0;
  const detail::Catalogue* catalogue_ = nullptr;
};

}  // namespace ringtap::python
