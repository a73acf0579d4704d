// Laying spans out in lanes, so that in each lane any two are apart, or one is inside the other.
//
// A span is known only when it ends. So spans come in the order of their ends, and each takes a lane that it
// fits.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

namespace ringtap::render {

struct Stretch {
  std::int64_t start;
  std::int64_t end;
};

// For requests, of which one may fall within another by chance.
class SideBySide {
 public:
  std::size_t place(const Stretch& span);

 private:
  std::multimap<std::int64_t, std::size_t> by_end_;
};

// For the scopes of one thread.
class NestedLane {
 public:
  // Returns false if it overlaps another. It may move the start by a few nanoseconds, which is the rounding
  // of ticks.
  bool place(Stretch& span);

 private:
  std::deque<Stretch> outermost_;  // in order
};

// For scopes whose threads are not known.
class Nesting {
 public:
  std::size_t place(Stretch& span);

 private:
  std::vector<NestedLane> lanes_;
};

}  // namespace ringtap::render
