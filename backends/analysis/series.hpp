// One series: its statistics, its window and its detector, fed a batch at a time.
#pragma once

#include <memory>
#include <span>

#include "analysis/fine_histogram.hpp"
#include "analysis/outline.hpp"
#include "analysis/presets.hpp"
#include "analysis/sample.hpp"
#include "analysis/sketch.hpp"
#include "analysis/window.hpp"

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

struct FoundAnomaly {
  std::uint64_t order;  // its sample's
  Anomaly anomaly;
};

class SeriesState {
 public:
  static constexpr std::size_t max_batch = 128;

  SeriesState(core::SeriesKey key, std::string_view unit, const Watch& watch, std::size_t window,
              bool may_keep_places, const simd::Kernels& kernels);

  // At most max_batch samples. Their anomalies are appended to `found`, in order. `epochs` are the
  // orders at which the step counter started again.
  void add(std::span<const Sample> samples, std::span<const std::uint64_t> epochs,
           std::vector<FoundAnomaly>& found);

  bool is_past_a_limit(double value) const noexcept;

  const SeriesData& data() const noexcept { return data_; }

 private:
  // Copied with its series.
  struct OwnDetector : std::unique_ptr<detect::Detector> {
    explicit OwnDetector(unique_ptr detector) noexcept : unique_ptr{std::move(detector)} {}
    OwnDetector(const OwnDetector& other) : unique_ptr{other ? other->clone() : nullptr} {}
    OwnDetector(OwnDetector&&) noexcept = default;
  };

  // A step back that may yet turn out to be no rollback, but a thread that was late with a shared counter.
  struct Setback {
    OwnDetector detector;  // as it was before
    std::int64_t from;
    std::uint64_t steps;
    std::uint64_t row;
  };

  void look_at_first_steps(std::span<const Sample> samples);
  void detect(std::span<const double> values, const Sample* samples, std::vector<FoundAnomaly>& found);
  void step_back(std::int64_t to);
  void step_ahead_again();
  void add_nonfinite(const Sample& sample, std::vector<FoundAnomaly>& found);
  void add_statistics(std::span<const double> values);
  void add_places(std::span<const Sample> samples);

  const simd::Kernels& kernels_;
  SeriesData data_;
  OwnDetector detector_;
  std::vector<detect::LimitWatch> limits_;
  bool is_gradient_norm_;
  std::vector<detect::Alarm> alarms_;
  std::uint64_t rows_ = 0;
  std::int64_t last_step_ = unknown;
  std::uint64_t last_order_ = 0;
  std::uint64_t first_row_for_rollback_ = 0;
  std::uint64_t first_row_for_nonfinite_ = 0;
  std::uint64_t nonfinite_run_ = 0;
  std::optional<Setback> setback_;
  std::uint64_t late_steps_ = 0;  // a step back by no more than this is taken for such a thread
};

}  // namespace ringtap::analysis
