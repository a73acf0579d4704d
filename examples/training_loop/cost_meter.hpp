// Measures what one emit costs where it really runs: between other work, with cold caches.
#pragma once

#include <algorithm>
#include <chrono>
#include <numeric>
#include <vector>

namespace demo {

class CostMeter {
 public:
  template <class Work>
  void time(Work work) {
    static_cast<void>(Clock::now());  // warms the stopwatch itself
    const auto before = Clock::now();
    const auto start = Clock::now();
    work();
    const auto end = Clock::now();
    nanoseconds_.push_back(
        std::chrono::duration<double, std::nano>{(end - start) - (start - before)}.count());
  }

  // The mean of the middle 90%, less the stopwatch's own time.
  double nanoseconds() {
    std::sort(nanoseconds_.begin(), nanoseconds_.end());
    const auto cut = static_cast<std::ptrdiff_t>(nanoseconds_.size() / 20);
    const auto first = nanoseconds_.begin() + cut;
    const auto last = nanoseconds_.end() - cut;
    return std::accumulate(first, last, 0.0) / static_cast<double>(last - first);
  }

 private:
  using Clock = std::chrono::steady_clock;
  std::vector<double> nanoseconds_;
};

}  // namespace demo
