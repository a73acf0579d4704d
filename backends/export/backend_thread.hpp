// A backend that can block gets a thread of its own, so that it delays nothing else.
//
// The consumer copies events into a block, and hands blocks over through a queue; they come back
// through another. There are only so many. When all are in use, events are counted in place of being
// copied, and the backend is told the count. So it is of a block on which it threw.
#pragma once

#include <memory>
#include <span>

#include <ringtap/detail/record.hpp>

#include "export/worker.hpp"

namespace ringtap::exporters {

class Backend {
 public:
  virtual ~Backend() = default;

  // Whole events, in dispatch order.
  virtual void write(std::span<const detail::Record> records) = 0;
  virtual void lost(std::uint64_t events) = 0;

  // All that was handed over has been written: say or write whatever was held back.
  virtual void flush() = 0;
};

class BackendThread {
 public:
  static constexpr std::size_t block_records = 1024;
  static constexpr std::size_t max_blocks = 64;  // 4 MiB: some 65,000 events can wait

  BackendThread(const char* name, std::unique_ptr<Backend> backend);

  // Does not wait: the thread writes what it has been given, and ends by itself.
  ~BackendThread();

  BackendThread(const BackendThread&) = delete;
  BackendThread& operator=(const BackendThread&) = delete;

  // These are for one thread, the consumer, and none of them waits.

  // The records of one event.
  void append(std::span<const detail::Record> event);

  // Hands over an unfilled block if the backend has nothing else to do.
  void tick();

  // Hands over all that was appended.
  Worker::Mark flush();

 private:
  struct Block;
  struct Shared;

  void hand_over();

  std::shared_ptr<Shared> shared_;
  Worker worker_;
  Block* filling_ = nullptr;
  std::uint64_t lost_ = 0;
};

}  // namespace ringtap::exporters
