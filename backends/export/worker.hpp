// A thread for work that can block. It does rounds, and others can ask for one and wait with a deadline.
// Nobody ever joins it, so one that never comes back holds up nothing.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>

namespace ringtap::exporters {

// A handle: copies mean the same thread. None of its calls waits, and any thread may make them.
class Worker {
  struct Shared;

 public:
  static constexpr std::chrono::hours until_woken{1};

  struct Round {
    bool is_asked;  // someone waits for its end
    bool is_last;
  };

  // Does a round, and returns the longest nap before the next. It must not throw.
  using Work = std::function<std::chrono::nanoseconds(Round)>;

  // The end of a round that began after the mark was made, or the end of the thread.
  class Mark {
   public:
    bool is_reached() const noexcept;
    bool wait_until(std::chrono::steady_clock::time_point deadline) const;

   private:
    friend class Worker;
    std::shared_ptr<Shared> shared_;
    std::uint64_t number_ = 0;
  };

  // The first round begins at once. The thread owns `work`, and ends only after finish().
  Worker(const char* name, Work work);

  // What the caller wrote before any of these is visible to the round that it brings about.
  void wake() const noexcept;
  Mark ask() const noexcept;
  Mark finish() const noexcept;

 private:
  std::shared_ptr<Shared> shared_;
};

// A worker that starts later than its owner, and finishes with it at the latest.
class OwnWorker {
 public:
  OwnWorker() = default;
  ~OwnWorker() { finish(); }

  OwnWorker(const OwnWorker&) = delete;
  OwnWorker& operator=(const OwnWorker&) = delete;

  void start(const char* name, Worker::Work work) {
    worker_ = std::make_unique<Worker>(name, std::move(work));
  }

  // These are for after start(). Once it is finishing, a mark is of the thread's end.
  void wake() const noexcept { worker_->wake(); }
  Worker::Mark ask() const noexcept { return is_finishing_ ? worker_->finish() : worker_->ask(); }

  void finish() noexcept {
    is_finishing_ = true;
    if (worker_) worker_->finish();
  }

 private:
  std::unique_ptr<Worker> worker_;
  std::atomic<bool> is_finishing_{false};
};

}  // namespace ringtap::exporters
