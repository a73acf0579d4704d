// Tasks that other threads want run on the consumer thread.
#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <vector>

namespace ringtap::core {

class RequestQueue {
 public:
  using Task = std::packaged_task<void()>;

  RequestQueue();
  ~RequestQueue();

  // From any thread. Once the queue is closed this returns false, and leaves `task` alone.
  bool post(std::unique_ptr<Task>& task);

  void close() noexcept { state_ |= closed_bit; }
  bool is_closed() const noexcept { return (state_.load() & closed_bit) != 0; }

  // For the consumer: fills the spare capacity of `tasks`, in no particular order.
  void take(std::vector<std::unique_ptr<Task>>& tasks) noexcept;

  // Closed, with every accepted task taken.
  bool is_finished() const noexcept { return state_.load() == closed_bit; }

 private:
  struct Queue;
  static constexpr std::size_t closed_bit = std::size_t{1} << 63U;

  std::unique_ptr<Queue> queue_;
  std::atomic<std::size_t> state_{0};  // closed_bit, and the number of tasks accepted but not yet taken
};

}  // namespace ringtap::core
