#include "render/lanes.hpp"

#include <algorithm>

namespace ringtap::render {
namespace {

constexpr std::int64_t rounding = 2;      // nanoseconds
constexpr std::size_t remembered = 4096;  // spans of a lane; older ones are joined into one

// A viewer takes starts at one time in the order of writing, so a parent must start before its first child.
bool fit(std::deque<Stretch>& lane, Stretch& span) {
  if (!lane.empty() && span.end < lane.back().end) return false;
  const auto inside = std::ranges::partition_point(
      lane, [&](const Stretch& each) { return each.start < span.start - rounding; });
  std::int64_t start = inside != lane.end() ? std::min(span.start, inside->start - 1) : span.start;
  if (inside != lane.begin()) {
    const std::int64_t free = std::prev(inside)->end;
    if (free > start + (inside == lane.end() ? rounding : 0)) return false;
    start = std::max(start, free);
  }
  span.start = start;
  lane.erase(inside, lane.end());
  lane.push_back(span);
  if (lane.size() > remembered) {
    lane[1].start = lane[0].start;
    lane.pop_front();
  }
  return true;
}

}  // namespace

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
    if (fit(lanes_[lane], span)) return lane;
  }
}

}  // namespace ringtap::render
