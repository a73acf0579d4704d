// One series: its statistics, its window and its anomalies, fed a batch at a time.
#pragma once

#include <memory>
#include <span>

#include "analysis/fine_histogram.hpp"
#include "analysis/outline.hpp"
#include "analysis/sketch.hpp"
#include "analysis/watcher.hpp"
#include "analysis/window.hpp"
#include "detect/timeline.hpp"

namespace ringtap::analysis {

// Only this many series keep the places of their samples, which doubles a window. That bounds the pairs.
inline constexpr std::size_t most_correlated_series = 64;

inline constexpr std::string_view kernel_time_series = "kernel_exec_time";

// What says that samples of two series belong together: the first of these that they have.
enum class PlaceKind : std::uint8_t { step, time, row };

struct LastAlarm {
  std::uint64_t position;  // among the finite samples
  double value;
  double confidence;
};

// All that a summary is computed from. The consumer only copies it, and the asking thread does the rest.
struct SeriesData {
  core::SeriesKey key;
  std::string unit;
  Preset preset;
  SeriesRole role;
  std::optional<double> ratio_limit;
  Window<double> window;
  std::optional<Window<std::int64_t>> places{};  // of the window's latest samples
  PlaceKind place_kind = PlaceKind::row;
  double latest = std::numeric_limits<double>::quiet_NaN();  // finite or not
  std::uint64_t nonfinite = 0;
  simd::Moments moments{};
  Sketch sketch{};
  Outline outline{};
  std::optional<LastAlarm> last_alarm{};
  bool is_too_short = false;
  std::int64_t latest_time = unknown;
  std::optional<FineHistogram> fine{};  // of a narrow series that has outgrown its window
  bool is_increment = false;            // as in Declared

  bool fits_window() const noexcept { return moments.count <= window.length(); }

  // Unwatched series are mostly counters and schedules, whose trends mean nothing. Ratios and the kernel time
  // are the exceptions.
  bool has_patterns() const noexcept {
    return preset != Preset::none || unit == "ratio" || key.name == kernel_time_series;
  }

  // Adds the samples of the same series in another process, as if they had come later.
  void append(const SeriesData& later);
};

using SeriesIndex = std::uint32_t;

// Samples that are about to be added to their series.
struct Batch {
  SeriesIndex index;
  const SeriesData& series;
  std::span<const Sample> samples;

  std::uint64_t first_row() const noexcept { return series.moments.count + series.nonfinite; }
};

// What a series' anomaly was made from.
struct Origin {
  SeriesIndex series;
  detect::Alarm alarm;
};

struct FoundAnomaly {
  std::uint64_t order;  // its sample's
  Anomaly anomaly;
  std::optional<Origin> origin{};
};

class SeriesState {
 public:
  static constexpr std::size_t max_batch = Watcher::max_batch;

  SeriesState(SeriesIndex index, core::SeriesKey key, std::string_view unit, const Watch& watch,
              std::size_t window, bool may_keep_places, const simd::Kernels& kernels);

  // At most max_batch samples. Their anomalies are appended to `found`, in order.
  void add(std::span<const Sample> samples, const Surroundings& around, std::vector<FoundAnomaly>& found);

  // As Watcher's.
  void compare_with(const EarlierAttempts& attempts, const Company& company,
                    std::vector<FoundAnomaly>& found);
  void excuse_next() noexcept { watcher_.excuse_next(); }

  SeriesIndex index() const noexcept { return index_; }
  const SeriesData& data() const noexcept { return data_; }
  const Watcher& watcher() const noexcept { return watcher_; }

  void mark_as_increments() noexcept { data_.is_increment = true; }

  // Null unless it was asked for before the first sample.
  void keep_timeline() { timeline_ = Owned{std::make_unique<detect::Timeline>()}; }
  const detect::Timeline* timeline() const noexcept { return timeline_.get(); }
  void age_timeline(std::int64_t time) {
    if (timeline_) timeline_->age(time);
  }

 private:
  void tell(const std::vector<Sighting>& seen, std::vector<FoundAnomaly>& found);
  void add_statistics(std::span<const double> values, const simd::Moments& moments);
  void add_to_timeline(std::span<const Sample> samples, const simd::Moments& moments);
  void add_places(std::span<const Sample> samples, bool are_finite);

  const simd::Kernels& kernels_;
  SeriesIndex index_;
  Owned<detect::Timeline> timeline_{nullptr};
  SeriesData data_;
  Watcher watcher_;
};

}  // namespace ringtap::analysis
