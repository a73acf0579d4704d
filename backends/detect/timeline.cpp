#include "detect/timeline.hpp"

#include <algorithm>
#include <utility>

namespace ringtap::detect {
namespace {

using Cell = Timeline::Cell;

constexpr std::size_t kept_seconds = 400;  // with samples: an incident's first minutes, and five before them
constexpr std::size_t kept_fine_cells = 1024;

// A quarter more are let in first, so that it seldom moves them.
void keep_last(std::vector<Cell>& cells, std::size_t count) {
  if (cells.size() >= count + count / 4)
    cells.erase(cells.begin(), cells.end() - static_cast<std::ptrdiff_t>(count));
}

}  // namespace

void Timeline::add(const Cell& samples) {
  const double earlier = std::exchange(count_, count_ + samples.count);
  if (!fine_.empty() && samples.time < end_of_cell(fine_.back().time)) return fine_.back().add(samples);
  keep_last(fine_, kept_fine_cells);
  fine_.emplace_back(samples).earlier = earlier;
}

void Timeline::age(std::int64_t time) {
  auto cell = fine_.begin();
  for (; cell != fine_.end() && cell->time < time - one_second; ++cell) {
    if (!coarse_.empty() && cell->time != no_time &&
        cell->time / one_second <= coarse_.back().time / one_second) {
      coarse_.back().add(*cell);
    } else {
      keep_last(coarse_, kept_seconds);
      coarse_.push_back(*cell);
    }
  }
  fine_.erase(fine_.begin(), cell);
}

std::vector<Cell> Timeline::cells_until(std::uint64_t order, std::int64_t time) const {
  std::vector<Cell> cells = coarse_;
  cells.insert(cells.end(), fine_.begin(), fine_.end());
  cells.erase(std::ranges::upper_bound(cells, order, {}, &Cell::order), cells.end());
  // Later samples may or may not have joined the last one yet.
  if (!cells.empty() && time != no_time && time < end_of_cell(cells.back().time)) {
    Cell& last = cells.back();
    last = {last.time, last.order, last.order, last.first, 1, last.first, last.first, last.earlier};
  }
  return cells;
}

std::optional<double> Timeline::last_mean(double samples, std::size_t cells,
                                          std::uint64_t after) const noexcept {
  double count = 0;
  double sum = 0;
  const std::size_t size = coarse_.size() + fine_.size();
  for (std::size_t at = size; at-- != 0;) {
    const Cell& cell = at < coarse_.size() ? coarse_[at] : fine_[at - coarse_.size()];
    if (cell.order <= after) break;
    count += cell.count;
    sum += cell.sum;
    if (count >= samples && size - at >= cells) return sum / count;
  }
  return std::nullopt;
}

}  // namespace ringtap::detect
