// Interpolating between the measurements of one form of one operator, and never beyond them.
//
// It goes axis by axis, between the nearest sizes on either side that can answer for the remaining axes,
// along a straight line in log-log. So the grid may be ragged, as a real model's shapes are.
#pragma once

#include "opmodel/call.hpp"

namespace ringtap::opmodel {

struct Interpolated {
  double latency_us;
  double confidence;
  int measurements;  // that it rests on
};

class Grid {
 public:
  explicit Grid(std::span<const Axis> axes) noexcept : axes_{axes} {}

  void add(const Point& point, double latency_us);

  // Once, after all are added. `is_tiled`: they were taken on matrix units.
  void finish(bool is_tiled);

  std::optional<Interpolated> at(const Point& point) const;

  // For a point that at() has no answer for.
  std::string why_not(const Point& point) const;

 private:
  // A tree with a level for each axis. A node's children are adjacent, by rising size.
  struct Node {
    double size;
    double log_size;
    double log_tiles;
    bool is_power_of_two;
    std::uint32_t first = 0;
    std::uint32_t end = 0;
    double log_latency = 0;  // of a leaf
  };
  struct Value;
  struct Search;

  Node node_for(std::size_t axis, double size) const;

  struct Entry {
    Point point;
    double log_latency;
  };

  std::span<const Axis> axes_;
  std::vector<Entry> entries_;  // until finish()
  std::vector<Node> nodes_;     // the root first
  Point least_{};
  Point most_{};
  bool is_tiled_ = false;
};

}  // namespace ringtap::opmodel
