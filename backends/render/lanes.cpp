#include "render/lanes.hpp"

#include <algorithm>

namespace ringtap::render {
namespace {

constexpr std::int64_t rounding = 2;      // nanoseconds
constexpr std::size_t remembered = 4096;  // spans of a lane; older ones are joined into one

}  // namespace

// A viewer takes starts at one time in the order of writing, so a parent must start before its first child.
bool NestedLane::place(Stretch& span) {
  if (!outermost_.empty() && span.end < outermost_.back().end) return false;
  const auto inside = std::ranges::partition_point(
      outermost_, [&](const Stretch& each) { return each.start < span.start - rounding; });
  std::int64_t start = inside != outermost_.end() ? std::min(span.start, inside->start - 1) : span.start;
  if (inside != outermost_.begin()) {
    const std::int64_t free = std::prev(inside)->end;
    if (free > start + (inside == outermost_.end() ? rounding : 0)) return false;
    start = std::max(start, free);
  }
  span.start = start;
  outermost_.erase(inside, outermost_.end());
  outermost_.push_back(span);
  if (outermost_.size() > remembered) {
    outermost_[1].start = outermost_[0].start;
    outermost_.pop_front();
  }
  return true;
}

std::size_t SideBySide::place(const Stretch& span) {
  std::size_t lane = by_end_.size();
  if (const auto busy = by_end_.upper_bound(span.start); busy != by_end_.begin())
    lane = by_end_.extract(std::prev(busy)).mapped();
  by_end_.emplace(span.end, lane);
  return lane;
}

std::size_t Nesting::place(Stretch& span) {
  for (std::size_t lane = 0;; ++lane) {
    if (lane == lanes_.size()) lanes_.emplace_back();
    if (lanes_[lane].place(span)) return lane;
  }
}

}  // namespace ringtap::render
