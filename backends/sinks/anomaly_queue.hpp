// Anomalies on their way from the consumer to a sink. When it is full, the worst are kept.
#pragma once

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include <ringtap/anomaly.hpp>

namespace ringtap::sinks {

// Its lock is never held for longer than a copy takes.
class AnomalyQueue {
 public:
  struct Contents {
    std::vector<Anomaly> anomalies{};  // in their order
    std::uint64_t more = 0;            // that there was no room for
  };

  explicit AnomalyQueue(std::size_t capacity) noexcept : capacity_{capacity} {}

  // Returns whether it was empty.
  bool put(const Anomaly& anomaly) {
    const std::lock_guard lock{mutex_};
    std::vector<Anomaly>& kept = contents_.anomalies;
    if (kept.size() == capacity_) {
      ++contents_.more;
      const auto mildest =
          std::min_element(kept.rbegin(), kept.rend(),
                           [](const Anomaly& a, const Anomaly& b) { return a.severity < b.severity; });
      if (mildest->severity >= anomaly.severity) return false;
      kept.erase(std::next(mildest).base());
    }
    kept.push_back(anomaly);
    return kept.size() == 1;
  }

  Contents take() noexcept {
    const std::lock_guard lock{mutex_};
    return std::exchange(contents_, {});
  }

 private:
  const std::size_t capacity_;
  std::mutex mutex_;
  Contents contents_;
};

}  // namespace ringtap::sinks
