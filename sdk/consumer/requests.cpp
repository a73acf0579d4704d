#include "consumer/requests.hpp"

#include <new>

#include <concurrentqueue.h>

namespace ringtap::core {

struct RequestQueue::Queue : moodycamel::ConcurrentQueue<Task*> {};

RequestQueue::RequestQueue() : queue_{std::make_unique<Queue>()} {}

RequestQueue::~RequestQueue() = default;

// The changes to state_ on either side of the queue also tell ThreadSanitizer, which cannot see the
// queue's fences, that a task is made before it is run.
bool RequestQueue::post(std::unique_ptr<Task>& task) {
  std::size_t state = state_.load();
  do {
    if ((state & closed_bit) != 0) return false;
  } while (!state_.compare_exchange_weak(state, state + 1));
  // A token's sub-queue is recycled. Without one, each thread that ever posts would get its own for good.
  const moodycamel::ProducerToken token{*queue_};
  if (!token.valid() || !queue_->enqueue(token, task.get())) {
    --state_;
    throw std::bad_alloc{};
  }
  static_cast<void>(task.release());
  return true;
}

void RequestQueue::take(std::vector<std::unique_ptr<Task>>& tasks) noexcept {
  Task* task = nullptr;
  while (tasks.size() != tasks.capacity() && queue_->try_dequeue(task)) {
    --state_;
    tasks.emplace_back(task);
  }
}

}  // namespace ringtap::core
