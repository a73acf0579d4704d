// A handler that keeps what it sees, for testing instrumented code:
//
//   ringtap::Monitor monitor;
//   ringtap::Capture capture{monitor, {"training"}};
//   train_one_epoch();
//   EXPECT_EQ(capture.all<ringtap::training::Step>().size(), 100);
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <ringtap/monitor.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

/// Its const methods can be called from any thread. In a forked child they find nothing.
class RINGTAP_API Capture {
 public:
  /// Keeps the first `limit` selected events that are emitted from now on. Needs `monitor` to outlive it.
  explicit Capture(Monitor& monitor, EventPatterns events = {"*"}, std::size_t limit = 100'000);
  ~Capture();

  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  /// Flushes the Monitor, and returns all that was kept, in order. The events last as long as the Capture.
  std::vector<Event> events() const;

  /// Those of events() that are an E, as structs.
  template <class E>
  std::vector<E> all() const {
    std::vector<E> found;
    for (const Event& event : events()) {
      if (const auto fields = event.as<E>()) found.push_back(*fields);
    }
    return found;
  }

  /// Flushes, and returns how many selected events were not kept because of the limit.
  std::size_t missed() const;

 private:
  struct Store;

  Monitor& monitor_;
  std::unique_ptr<Store> store_;
  Subscription subscription_;  // last, so that it detaches before the store dies
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
