#include "opmodel/grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/format.hpp"

namespace ringtap::opmodel {
namespace {

// A lookup that has visited this many nodes gives up. A full grid takes 31 at most.
constexpr int most_visits = 4096;

// Between powers of two a GPU's matmuls lie above the line: by about this much, on an H100 and on an H200.
constexpr double log_surcharge = 0.04;

// Confidence is exp(-(least_doubt + doubt_per_distance * distance)), where distance is how far latency
// changes on the way to the nearest measurements, in logs. One minus that is about the relative error to
// expect.
constexpr double least_doubt = 0.03;
constexpr double doubt_per_distance = 0.15;

}  // namespace

struct Grid::Value {
  double log_latency = 0;
  double log_highest = 0;  // of the measurements under it
  double distance = 0;
  int measurements = 1;
  bool is_off_powers = false;
};

// NOLINTBEGIN(misc-no-recursion): once for each axis
struct Grid::Search {
  const Grid& grid;
  int visits_left = most_visits;
  std::array<Node, max_axes> wanted{};  // so that each logarithm is taken once

  // Returns whether there is a value. Results go through references, as copying them would be half the work.
  bool under(const Node& parent, std::size_t axis, const Point& point, Value& value) {
    if (axis != grid.axes_.size()) return among_children(parent, axis, point, value);
    value = {parent.log_latency, parent.log_latency};
    return true;
  }

  bool among_children(const Node& parent, std::size_t axis, const Point& point, Value& value) {
    if (--visits_left < 0) return false;
    const std::span<const Node> nodes{&grid.nodes_[parent.first], parent.end - parent.first};
    const auto below = std::ranges::lower_bound(nodes, point[axis], {}, &Node::size);
    auto above = below;
    if (above != nodes.end() && above->size == point[axis] && under(*above++, axis + 1, point, value))
      return true;
    if (below == nodes.begin() || above == nodes.end()) return false;

    // Later axes of the same size may be tied to this one, as the keys are to the queries in self-attention.
    // Each subset of them is tried, the empty one first.
    unsigned alike = 0;
    for (std::size_t later = axis + 1; later != grid.axes_.size(); ++later)
      alike |= point[later] == point[axis] ? 1U << later : 0;
    unsigned tied = 0;
    do {
      Value at_high;
      const Node* low = nearest(std::reverse_iterator{below}, nodes.rend(), axis, point, tied, value);
      const Node* high = low != nullptr ? nearest(above, nodes.end(), axis, point, tied, at_high) : nullptr;
      if (high != nullptr) {
        blend(*low, *high, axis, point[axis], value, at_high);
        return true;
      }
      tied = (tied - alike) & alike;
    } while (tied != 0);
    return false;
  }

  template <class Iterator>
  const Node* nearest(Iterator node, const Iterator& end, std::size_t axis, Point point, unsigned tied,
                      Value& value) {
    for (; node != end && visits_left > 0; ++node) {
      for (unsigned bits = tied; bits != 0; bits &= bits - 1)
        point[static_cast<std::size_t>(std::countr_zero(bits))] = node->size;
      if (under(*node, axis + 1, point, value)) return &*node;
    }
    return nullptr;
  }

  // Moves `value`, which is that of `low`, on to `size`.
  void blend(const Node& low, const Node& high, std::size_t axis, double size, Value& value,
             const Value& at_high) {
    if (wanted[axis].size != size) wanted[axis] = grid.node_for(axis, size);
    const Node& at = wanted[axis];
    const auto scale = low.log_tiles != high.log_tiles ? &Node::log_tiles : &Node::log_size;
    const double span = high.*scale - low.*scale;  // huge sizes can have one logarithm
    const double share = span != 0 ? (at.*scale - low.*scale) / span : 0;
    const double rise = at_high.log_latency - value.log_latency;
    value.log_latency += share * rise;
    value.log_highest = std::max(value.log_highest, at_high.log_highest);
    value.distance +=
        share * (at_high.distance - value.distance) + std::min(share, 1 - share) * std::abs(rise);
    value.measurements += at_high.measurements;
    value.is_off_powers |= at_high.is_off_powers || (grid.axes_[axis].favours_powers && !at.is_power_of_two &&
                                                     low.is_power_of_two && high.is_power_of_two);
  }
};
// NOLINTEND(misc-no-recursion)

Grid::Node Grid::node_for(std::size_t axis, double size) const {
  const double log_size = std::log(size);
  const double tile = axes_[axis].tile;
  return {size, log_size, is_tiled_ && tile != 1 ? std::log(std::ceil(size / tile)) : log_size,
          std::bit_cast<std::uint64_t>(size) << 12U == 0};  // it has no mantissa
}

void Grid::add(const Point& point, double latency_us) {
  for (std::size_t axis = 0; axis != max_axes; ++axis) {
    least_[axis] = entries_.empty() ? point[axis] : std::min(least_[axis], point[axis]);
    most_[axis] = std::max(most_[axis], point[axis]);
  }
  entries_.push_back({point, std::log(latency_us)});
}

// Level by level. Until its own turn, a node's range is that of its entries.
void Grid::finish(bool is_tiled) {
  is_tiled_ = is_tiled;
  std::vector<Entry> entries = std::move(entries_);
  std::ranges::sort(entries, {}, &Entry::point);
  nodes_ = {Node{0, 0, 0, false, 0, static_cast<std::uint32_t>(entries.size())}};
  std::size_t parent = 0;
  for (std::size_t axis = 0; axis != axes_.size(); ++axis) {
    for (const std::size_t level_end = nodes_.size(); parent != level_end; ++parent) {
      const auto first_child = static_cast<std::uint32_t>(nodes_.size());
      for (std::uint32_t entry = nodes_[parent].first; entry != nodes_[parent].end; ++entry) {
        const double size = entries[entry].point[axis];
        if (nodes_.size() == first_child || nodes_.back().size != size)
          nodes_.emplace_back(node_for(axis, size)).first = entry;
        nodes_.back().end = entry + 1;
      }
      nodes_[parent].first = first_child;
      nodes_[parent].end = static_cast<std::uint32_t>(nodes_.size());
    }
  }
  for (Node& leaf : std::span{nodes_}.subspan(parent)) {
    for (std::uint32_t entry = leaf.first; entry != leaf.end; ++entry)
      leaf.log_latency += entries[entry].log_latency / (leaf.end - leaf.first);
  }
}

std::optional<Interpolated> Grid::at(const Point& point) const {
  for (std::size_t axis = 0; axis != axes_.size(); ++axis) {
    if (point[axis] < least_[axis] || point[axis] > most_[axis]) return std::nullopt;
  }
  Value value;
  if (!Search{*this}.under(nodes_.front(), 0, point, value)) return std::nullopt;
  const double surcharge = is_tiled_ && value.is_off_powers ? log_surcharge : 0;
  return Interpolated{std::exp(std::min(value.log_latency + surcharge, value.log_highest)),
                      std::exp(-least_doubt - doubt_per_distance * value.distance), value.measurements};
}

std::string Grid::why_not(const Point& point) const {
  for (std::size_t axis = 0; axis != axes_.size(); ++axis) {
    if (point[axis] >= least_[axis] && point[axis] <= most_[axis]) continue;
    const auto text = [](double size) {
      return core::format_count(static_cast<std::uint64_t>(std::min(size, 1e19)));
    };
    return std::string{axes_[axis].name} + ": " + text(point[axis]) + "; measured: " + text(least_[axis]) +
           (least_[axis] != most_[axis] ? " to " + text(most_[axis]) : "");
  }
  return "no measured shapes surround it";
}

}  // namespace ringtap::opmodel
