// A bounded queue of anomalies, or of what stands for them, in which the mild give way to the worse.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include <ringtap/snapshot.hpp>

#include "analysis/owned.hpp"

namespace ringtap::analysis {

inline constexpr std::size_t severities = static_cast<std::size_t>(Severity::critical) + 1;

// Each item has an `order`, by which they come out. Not thread-safe.
template <class Item>
class BySeverity {
 public:
  explicit BySeverity(std::size_t capacity) noexcept : capacity_{capacity} {}

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  void set_capacity(std::size_t capacity) noexcept { capacity_ = capacity; }

  // Of equally mild ones, a history forgets the oldest, and a queue turns the newest away.
  enum Victim : std::uint8_t { oldest, newest };

  // Returns whether one of the mildest had to go, which may be this one.
  bool push(Item item, Severity severity, std::uint64_t order, Victim victim) {
    Lane& lane = lanes_[static_cast<std::size_t>(severity)];
    lane.insert(std::ranges::upper_bound(lane, order, {}, &Entry::order), {order, std::move(item)});
    if (++size_ <= capacity_) return false;
    Lane& mildest = *std::ranges::find_if_not(lanes_, &Lane::empty);
    victim == oldest ? mildest.pop_front() : mildest.pop_back();
    --size_;
    return true;
  }

  // These require that it is not empty.
  std::uint64_t first_order() const noexcept { return lanes_[first_lane()].front().order; }
  const Item& first() const noexcept { return lanes_[first_lane()].front().item; }
  Severity worst() const noexcept { return static_cast<Severity>(worst_lane()); }
  Item pop_first() { return pop(first_lane()); }
  Item pop_worst() { return pop(worst_lane()); }

  // Null if it has gone.
  Item* find(std::uint64_t order) noexcept {
    for (Lane& lane : lanes_) {
      const auto found = std::ranges::lower_bound(lane, order, {}, &Entry::order);
      if (found != lane.end() && found->order == order) return &found->item;
    }
    return nullptr;
  }

  std::vector<Item> in_order() const {
    std::vector<const Entry*> entries;
    entries.reserve(size_);
    for (const Lane& lane : lanes_) {
      for (const Entry& entry : lane) entries.push_back(&entry);
    }
    std::ranges::stable_sort(entries, {}, &Entry::order);
    std::vector<Item> items;
    items.reserve(size_);
    for (const Entry* entry : entries) items.push_back(entry->item);
    return items;
  }

 private:
  struct Entry {
    std::uint64_t order;
    Item item;
  };
  using Lane = std::deque<Entry>;

  std::size_t first_lane() const noexcept {
    const auto head = [](const Lane& lane) { return lane.empty() ? ~std::uint64_t{0} : lane.front().order; };
    return static_cast<std::size_t>(std::ranges::min_element(lanes_, {}, head) - lanes_.begin());
  }

  std::size_t worst_lane() const noexcept {
    std::size_t lane = severities - 1;
    while (lanes_[lane].empty()) --lane;
    return lane;
  }

  Item pop(std::size_t lane) {
    Item item = std::move(lanes_[lane].front().item);
    lanes_[lane].pop_front();
    --size_;
    return item;
  }

  std::array<Lane, severities> lanes_;
  std::size_t capacity_;
  std::size_t size_ = 0;
};

// The anomalies that a snapshot lists.
class AnomalyHistory {
 public:
  explicit AnomalyHistory(std::size_t capacity) noexcept : kept_{capacity} {}

  void set_capacity(std::size_t capacity) noexcept { kept_.set_capacity(capacity); }

  void add(Anomaly anomaly, std::uint64_t order) {
    const Severity severity = anomaly.severity;
    Owned<Boxed> boxed{std::make_unique<Boxed>(Boxed{std::move(anomaly)})};
    left_out_ += kept_.push(std::move(boxed), severity, order, Kept::oldest) ? 1U : 0U;
  }

  void set_ended(std::uint64_t order, std::optional<Time> time) noexcept {
    if (const Owned<Boxed>* boxed = kept_.find(order)) (*boxed)->anomaly.ended = time;
  }

  void fill(Snapshot& snapshot) const {
    snapshot.anomalies.clear();
    snapshot.anomalies.reserve(kept_.size());
    for (const Owned<Boxed>& boxed : kept_.in_order())
      snapshot.anomalies.push_back(std::move(boxed->anomaly));
    snapshot.earlier_anomalies = left_out_;
    if (!kept_.empty()) snapshot.worst = kept_.worst();
  }

 private:
  // Those of many series come out of order, and each then moves hundreds of others.
  struct Boxed {
    Anomaly anomaly;

    std::unique_ptr<Boxed> clone() const { return std::make_unique<Boxed>(*this); }
  };
  using Kept = BySeverity<Owned<Boxed>>;

  Kept kept_;
  std::uint64_t left_out_ = 0;
};

}  // namespace ringtap::analysis
