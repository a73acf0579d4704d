// Deciding when an operator is much slower than predicted, so that one fault is one anomaly.
#pragma once

#include <optional>

#include <ringtap/anomaly.hpp>

namespace ringtap::opmodel {

// The latest calls in a row that were all slow, or all not.
struct Streak {
  int slow = 0;
  int normal = 0;
  double least_ratio = 0;  // of the slow ones

  void add(bool is_slow, double ratio) noexcept;
};

struct Slowness {
  Severity severity;
  int calls;     // in a row
  double ratio;  // that each of them reached
};

// For one operator, in all its shapes.
class SlownessWatch {
 public:
  static constexpr double slow_ratio = 2;

  // Times are in seconds. `of_shape` belongs to the call's shapes, and must last as long as this.
  std::optional<Slowness> add(double seconds, double predicted, Streak& of_shape) noexcept;

 private:
  Streak of_any_shape_;
  const Streak* incident_ = nullptr;  // the streak that began it, while one lasts
  double incident_ratio_ = 0;         // only a streak twice as bad is news meanwhile
  double worst_delay_ = 0;            // of a single call, fading
};

}  // namespace ringtap::opmodel
