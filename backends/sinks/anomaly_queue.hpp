// Anomalies on their way to a sink or a callback. When it is full the worst are kept, and once it has fallen
// behind they go first.
#pragma once

#include <chrono>
#include <utility>

#include "analysis/by_severity.hpp"

namespace ringtap::sinks {

// Whether an anomaly is on its way because it was raised, or because its incident is over.
enum class Topic : std::uint8_t { anomalies, recoveries };

// Not thread-safe.
template <class Item = Anomaly>
class AnomalyQueue {
 public:
  using Clock = std::chrono::steady_clock;

  explicit AnomalyQueue(std::size_t capacity) : waiting_{capacity} {}

  bool empty() const noexcept { return waiting_.empty(); }
  Severity worst() const noexcept { return waiting_.worst(); }

  void put(Item item, Severity severity) {
    lost_ += waiting_.push({std::move(item), Clock::now()}, severity, ++last_, waiting_.newest) ? 1U : 0U;
  }

  bool is_behind() const noexcept {
    return !empty() && Clock::now() - waiting_.first().since > std::chrono::seconds{1};
  }

  // Now and then it takes the oldest all the same, so that whoever waits for a mark is not starved.
  Item pop() {
    constexpr unsigned turns = 8;
    overtaken_ = is_behind() ? (overtaken_ + 1) % turns : 0;
    return (overtaken_ != 0 ? waiting_.pop_worst() : waiting_.pop_first()).item;
  }

  std::vector<Item> take_in_order() {
    std::vector<Item> items;
    while (!empty()) items.push_back(waiting_.pop_first().item);
    return items;
  }

  // Those that there was no room for, since the last call.
  std::uint64_t take_lost() noexcept { return std::exchange(lost_, 0); }

  // A mark stands for all that were put before it.
  std::uint64_t mark() const noexcept { return last_; }
  bool has_passed(std::uint64_t mark) const noexcept { return empty() || waiting_.first_order() > mark; }

 private:
  struct Waiting {
    Item item;
    Clock::time_point since;
  };

  analysis::BySeverity<Waiting> waiting_;
  std::uint64_t last_ = 0;
  std::uint64_t lost_ = 0;
  unsigned overtaken_ = 0;
};

}  // namespace ringtap::sinks
