#include "export/backend_thread.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include <boost/lockfree/spsc_queue.hpp>

#include "core/diagnostics.hpp"
#include "core/doorbell.hpp"
#include "core/encode.hpp"
#include "core/thread.hpp"

namespace ringtap::exporters {

struct BackendThread::Block {
  std::vector<detail::Record> records;
  std::uint64_t lost_before = 0;
};

struct BackendThread::Shared {
  using Queue = boost::lockfree::spsc_queue<Block*, boost::lockfree::capacity<max_blocks>>;

  void run() noexcept;

  template <class Call>
  bool attempt(Call call) noexcept {
    try {
      call();
      return true;
    } catch (const std::exception& error) {
      if (!std::exchange(warned, true)) core::warn(error.what());
      return false;
    }
  }

  void report_lost(std::uint64_t events) noexcept {
    unreported += events;
    if (unreported != 0 && attempt([&] { backend->lost(unreported); })) unreported = 0;
  }

  // The backend thread's own.
  std::unique_ptr<Backend> backend;
  std::uint64_t unreported = 0;
  bool warned = false;

  std::vector<std::unique_ptr<Block>> blocks;  // the consumer's; it makes them as they are needed
  Queue full;
  Queue empty;
  core::Doorbell doorbell;

  // Sequentially consistent, and written in this order after the blocks that they follow.
  std::atomic<std::uint64_t> lost_after_blocks{0};
  std::atomic<std::uint64_t> marks_asked{0};
  std::atomic<bool> closing{false};

  std::mutex mutex;  // the consumer never takes it
  std::condition_variable reached;
  std::atomic<std::uint64_t> marks_reached{0};
};

void BackendThread::Shared::run() noexcept {
  for (bool last_round = false; !last_round;) {
    doorbell.nap(std::chrono::hours{1});
    last_round = closing.load();
    const std::uint64_t asked = marks_asked.load();
    const std::uint64_t lost_at_end = lost_after_blocks.exchange(0);
    // Only the blocks that are there now, so that a consumer that keeps the queue filled starves no mark.
    for (std::size_t left = full.read_available(); left != 0; --left) {
      Block* block = nullptr;
      full.pop(block);
      report_lost(block->lost_before);
      if (!attempt([&] { backend->write(block->records); })) {
        core::for_each_event(block->records, [&](const detail::Record&) { ++unreported; });
      }
      empty.push(block);
    }
    report_lost(lost_at_end);
    if (asked != marks_reached) attempt([&] { backend->flush(); });
    const std::lock_guard lock{mutex};
    marks_reached = asked;
    reached.notify_all();
  }
}

bool BackendThread::Mark::is_reached() const noexcept { return shared_->marks_reached >= number_; }

bool BackendThread::Mark::wait_until(std::chrono::steady_clock::time_point deadline) const {
  std::unique_lock lock{shared_->mutex};
  return shared_->reached.wait_until(lock, deadline, [&] { return is_reached(); });
}

BackendThread::BackendThread(const char* name, std::unique_ptr<Backend> backend)
    : shared_{std::make_shared<Shared>()} {
  shared_->backend = std::move(backend);
  core::start_thread(name, [shared = shared_] { shared->run(); }).detach();
}

BackendThread::~BackendThread() {
  flush();
  shared_->closing.store(true);
  shared_->doorbell.ring();
}

void BackendThread::append(std::span<const detail::Record> event) {
  if (filling_ != nullptr && filling_->records.size() + event.size() > block_records) hand_over();
  if (filling_ == nullptr) {
    if (!shared_->empty.pop(filling_)) {
      if (shared_->blocks.size() == max_blocks) {
        ++lost_;
        return;
      }
      filling_ = shared_->blocks.emplace_back(std::make_unique<Block>()).get();
      filling_->records.reserve(block_records);
    }
    filling_->records.clear();
    filling_->lost_before = std::exchange(lost_, 0);
  }
  filling_->records.insert(filling_->records.end(), event.begin(), event.end());
}

void BackendThread::tick() {
  const bool is_idle = shared_->full.write_available() == max_blocks;
  if (is_idle && (filling_ != nullptr || lost_ != 0)) hand_over();
}

BackendThread::Mark BackendThread::flush() {
  hand_over();
  Mark mark;
  mark.shared_ = shared_;
  mark.number_ = ++shared_->marks_asked;
  shared_->doorbell.ring();
  return mark;
}

void BackendThread::hand_over() {
  if (filling_ != nullptr) shared_->full.push(std::exchange(filling_, nullptr));
  shared_->lost_after_blocks += std::exchange(lost_, 0);
  shared_->doorbell.ring();
}

}  // namespace ringtap::exporters
