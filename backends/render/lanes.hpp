// Laying spans out in lanes, so that in each lane any two are apart, or one is inside the other.
//
// Records do not say which thread they came from, and a span is known only when it ends. So spans come in
// the order of their ends, and each takes a lane that it fits.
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

// For scopes. It may move a start by a few nanoseconds, which is the rounding of ticks.
class Nesting {
 public:
  std::size_t place(Stretch& span);

 private:
  std::vector<std::deque<Stretch>> lanes_;  // the outermost spans of each, in order
};

}  // namespace ringtap::render
