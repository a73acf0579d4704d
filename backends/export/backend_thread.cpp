#include "export/backend_thread.hpp"

#include <atomic>
#include <utility>
#include <vector>

#include <boost/lockfree/spsc_queue.hpp>

#include "core/diagnostics.hpp"
#include "core/encode.hpp"

namespace ringtap::exporters {

struct BackendThread::Block {
  std::vector<detail::Record> records;
  std::uint64_t lost_before = 0;
};

struct BackendThread::Shared {
  using Queue = boost::lockfree::spsc_queue<Block*, boost::lockfree::capacity<max_blocks>>;

  explicit Shared(std::unique_ptr<Backend> owned) : backend{std::move(owned)} {}

  std::chrono::nanoseconds work(Worker::Round round) noexcept;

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
  std::atomic<std::uint64_t> lost_after_blocks{0};  // written after the blocks that it follows
};

std::chrono::nanoseconds BackendThread::Shared::work(Worker::Round round) noexcept {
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
  if (round.is_asked || round.is_last) attempt([&] { backend->flush(); });
  return Worker::until_woken;
}

BackendThread::BackendThread(const char* name, std::unique_ptr<Backend> backend)
    : shared_{std::make_shared<Shared>(std::move(backend))},
      worker_{name, [shared = shared_](Worker::Round round) { return shared->work(round); }} {}

BackendThread::~BackendThread() {
  hand_over();
  worker_.finish();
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

Worker::Mark BackendThread::flush() {
  hand_over();
  return worker_.ask();
}

void BackendThread::hand_over() {
  if (filling_ != nullptr) shared_->full.push(std::exchange(filling_, nullptr));
  shared_->lost_after_blocks += std::exchange(lost_, 0);
  worker_.wake();
}

}  // namespace ringtap::exporters
