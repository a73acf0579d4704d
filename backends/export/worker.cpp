#include "export/worker.hpp"

#include <condition_variable>
#include <limits>
#include <mutex>
#include <utility>

#include "core/doorbell.hpp"
#include "core/thread.hpp"

namespace ringtap::exporters {

struct Worker::Shared {
  void run(Work work) noexcept {
    for (;;) {
      const bool is_last = finishing.load();
      const std::uint64_t asked = marks_asked.load();
      const std::chrono::nanoseconds nap = work({asked != marks_reached.load(), is_last});
      if (is_last) break;
      reach(asked);
      doorbell.nap(nap);
    }
    work = nullptr;  // whoever waits for the end may count on its files being closed
    reach(std::numeric_limits<std::uint64_t>::max());
  }

  void reach(std::uint64_t mark) noexcept {
    const std::lock_guard lock{mutex};
    marks_reached = mark;
    reached.notify_all();
  }

  // Sequentially consistent.
  std::atomic<bool> finishing{false};
  std::atomic<std::uint64_t> marks_asked{0};
  std::atomic<std::uint64_t> marks_reached{0};
  core::Doorbell doorbell;

  std::mutex mutex;  // only for those who wait
  std::condition_variable reached;
};

bool Worker::Mark::is_reached() const noexcept { return shared_->marks_reached >= number_; }

bool Worker::Mark::wait_until(std::chrono::steady_clock::time_point deadline) const {
  std::unique_lock lock{shared_->mutex};
  return shared_->reached.wait_until(lock, deadline, [&] { return is_reached(); });
}

Worker::Worker(const char* name, Work work) : shared_{std::make_shared<Shared>()} {
  core::start_thread(name, [shared = shared_, work = std::move(work)]() mutable {
    shared->run(std::exchange(work, nullptr));
  }).detach();
}

void Worker::wake() const noexcept { shared_->doorbell.ring(); }

Worker::Mark Worker::ask() const noexcept {
  Mark mark;
  mark.shared_ = shared_;
  mark.number_ = ++shared_->marks_asked;
  wake();
  return mark;
}

Worker::Mark Worker::finish() const noexcept {
  shared_->finishing.store(true);
  Mark mark = ask();
  mark.number_ = std::numeric_limits<std::uint64_t>::max();
  return mark;
}

}  // namespace ringtap::exporters
