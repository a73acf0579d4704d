#include <ringtap/capture.hpp>

#include <mutex>

#include "producer/runtime.hpp"

namespace ringtap {

struct Capture::Store {
  std::mutex mutex;
  std::vector<std::vector<detail::Record>> events;  // the inner vectors never move their records
  std::size_t missed = 0;
  unsigned forks = core::Runtime::instance().forks();

  // In the child of a fork() the mutex may be locked for good.
  bool is_usable() const { return forks == core::Runtime::instance().forks(); }
};

Capture::Capture(Monitor& monitor, EventPatterns events, std::size_t limit)
    : monitor_{monitor}, store_{std::make_unique<Store>()} {
  subscription_ = monitor.attach(std::move(events), [&store = *store_, limit](const Event& event) {
    const std::lock_guard lock{store.mutex};
    if (store.events.size() == limit) {
      ++store.missed;
    } else {
      const auto records = detail::EventAccess::records(event);
      store.events.emplace_back(records.begin(), records.end());
    }
  });
}

Capture::~Capture() = default;

std::vector<Event> Capture::events() const {
  if (!store_->is_usable()) return {};
  monitor_.flush();
  const std::lock_guard lock{store_->mutex};
  std::vector<Event> views;
  for (const auto& records : store_->events) {
    views.push_back(detail::EventAccess::view(records.front(), core::Runtime::instance().catalogue()));
  }
  return views;
}

std::size_t Capture::missed() const {
  if (!store_->is_usable()) return 0;
  monitor_.flush();
  const std::lock_guard lock{store_->mutex};
  return store_->missed;
}

}  // namespace ringtap
