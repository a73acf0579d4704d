// The file in which `ringtap overhead -- COMMAND` meets the command's processes. All of them map it.
//
//   ┌──────────────────────┬───────────┬─────────────────────┬─────────────────────┐
//   │ magic, flag, totals  │ orders    │ steps: 65,536 pairs │ requests: likewise  │
//   └──────────────────────┴───────────┴─────────────────────┴─────────────────────┘
//
// The command writes `magic` and `orders` before anything else runs. The rest are sums that publish nothing
// else, and zero means empty. A process adds only whole pairs, so it may die at any time.
#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "core/file.hpp"

namespace ringtap::monitor {

struct TrialFile {
  using Number = std::atomic<std::uint64_t>;

  static constexpr const char* variable = "RINGTAP_TRIAL";           // has its path
  static constexpr std::uint64_t own_magic = 0x316c'6169'7274'7472;  // "rttrial1"

  // Later pairs are added to the earlier ones, whose order they have: a run can be of any length.
  static constexpr std::size_t most_pairs = 65'536;

  // Two stretches in a row, one with emits on and one with them off. The ranks of a job add to the same pair.
  struct Pair {
    Number on_nanoseconds;
    Number off_nanoseconds;
    Number units;   // steps or requests that were timed in each of the two
    Number length;  // of a stretch of steps, as the first rank to get here chose it
  };

  struct Table {
    Number has_units;             // a step, or a request, has been seen
    Number pairs_begun;           // of requests, where each process has pairs of its own
    Number wall_nanoseconds;      // of whole pairs
    Number consumer_nanoseconds;  // of CPU, in that time
    std::array<Pair, most_pairs> pairs;
  };

  bool is_on_first(std::uint64_t pair) const noexcept {
    return (orders[pair % most_pairs / 64] >> pair % 64 & 1U) != 0;
  }

  // Throws std::system_error. The mapping outlives `file`, and is never undone.
  static TrialFile& map(const core::File& file) {
    void* memory = mmap(nullptr, sizeof(TrialFile), PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
    if (memory == MAP_FAILED) throw std::system_error{errno, std::generic_category(), "cannot map it"};
    return *static_cast<TrialFile*>(memory);
  }

  std::uint64_t magic;
  Number is_over;  // a process that outlives the command stops switching
  Number monitors;
  Number emitted;
  Number dropped;
  Number consumer_bytes;  // the most of any process
  Number ring_bytes;      // likewise
  std::uint64_t unused;
  std::array<std::uint64_t, most_pairs / 64> orders;  // random bits
  Table steps;
  Table requests;
};

static_assert(TrialFile::Number::is_always_lock_free && sizeof(TrialFile::Pair) == 32);
static_assert(sizeof(TrialFile) == 64 + 8192 + 2 * (32 + 32 * TrialFile::most_pairs));

}  // namespace ringtap::monitor
