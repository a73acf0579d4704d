// The records of processes that wait for their turn to be analysed: in memory, and past a limit on disk.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/catalogue.hpp"
#include "job/temporary_file.hpp"

namespace ringtap::job {

class Backlog {
 public:
  // 32 MiB: half a million events need no disk.
  explicit Backlog(std::size_t records_in_memory = std::size_t{1} << 19U) noexcept
      : room_{records_in_memory} {}

  // Whole events and ticks. Processes are numbered from 0.
  void add(std::size_t process, std::span<const core::Record> records);

  // Gives all of one process, in their order, and forgets them.
  void take(std::size_t process, const std::function<void(std::span<const core::Record>)>& receiver);

 private:
  struct Queue {
    std::vector<std::pair<std::uint64_t, std::size_t>> stored;  // the offset and the records of each piece
    std::vector<core::Record> latest;
  };

  void store_all();

  const std::size_t room_;
  std::size_t in_memory_ = 0;
  std::vector<Queue> queues_;
  std::optional<TemporaryFile> file_;
};

}  // namespace ringtap::job
