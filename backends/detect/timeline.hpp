// What one series did lately, in little memory: so that another's anomaly can ask what else changed then.
//
// The last two seconds are kept in cells of 2 ms, and earlier ones in cells of a second. A sample with no
// time has a cell of its own. Cells depend on the samples alone, and not on where their batches were cut.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

namespace ringtap::detect {

inline constexpr std::int64_t one_second = 1'000'000'000;  // times are Unix nanoseconds
inline constexpr std::int64_t no_time = std::numeric_limits<std::int64_t>::min();

class Timeline {
 public:
  struct Cell {
    std::int64_t time;    // of its first sample
    std::uint64_t order;  // likewise: its place among the samples of all series
    std::uint64_t last_order;
    double first;
    double count;
    double sum;
    double highest;
    double earlier = 0;  // samples before it

    double mean() const noexcept { return sum / count; }

    void add(const Cell& later) noexcept {
      last_order = later.last_order;
      count += later.count;
      sum += later.sum;
      highest = std::max(highest, later.highest);
    }
  };

  std::unique_ptr<Timeline> clone() const { return std::make_unique<Timeline>(*this); }

  // A sample before this time shares the cell of one at `time`.
  static std::int64_t end_of_cell(std::int64_t time) noexcept {
    return time != no_time ? time - time % fine_cell + (time < last_cell ? fine_cell : 0) : no_time;
  }

  // Finite samples that share a cell.
  void add(const Cell& samples);

  // The second that begins at `time` is open.
  void age(std::int64_t time);

  // As they were when the sample of this order and time came, which must be in the open second.
  std::vector<Cell> cells_until(std::uint64_t order, std::int64_t time) const;

  // The mean of its last so many samples and cells, or more, if all of them came after this order.
  std::optional<double> last_mean(double samples, std::size_t cells, std::uint64_t after) const noexcept;

  // Those of the last two seconds.
  const std::vector<Cell>& fine_cells() const noexcept { return fine_; }

 private:
  static constexpr std::int64_t fine_cell = 2'000'000;
  static constexpr std::int64_t last_cell = std::numeric_limits<std::int64_t>::max() - fine_cell;

  std::vector<Cell> coarse_;
  std::vector<Cell> fine_;
  double count_ = 0;
};

}  // namespace ringtap::detect
