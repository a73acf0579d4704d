// One series: its statistics, its window and its detector, fed a batch at a time.
#pragma once

#include <memory>
#include <span>

#include "analysis/anomaly.hpp"
#include "analysis/sketch.hpp"
#include "analysis/window.hpp"

namespace ringtap::analysis {

// All that a summary is computed from. The consumer only copies it, and the asking thread does the rest.
struct SeriesData {
  core::SeriesKey key;
  std::string unit;
  Preset preset;
  Window window;
  std::uint64_t nonfinite = 0;
  simd::Moments moments{};
  Sketch sketch{};

  // Adds the samples of the same series in another process, as if they had come later.
  void append(const SeriesData& later);
};

struct FoundAnomaly {
  std::uint64_t order;  // its sample's
  Anomaly anomaly;
};

class SeriesState {
 public:
  static constexpr std::size_t max_batch = 128;

  SeriesState(core::SeriesKey key, std::string_view unit, Preset preset, std::size_t window,
              const simd::Kernels& kernels);

  // At most max_batch samples. Their anomalies are appended to `found`, in order.
  void add(std::span<const Sample> samples, std::vector<FoundAnomaly>& found);

  const SeriesData& data() const noexcept { return data_; }

 private:
  void detect(std::span<const double> values, const Sample* samples, std::vector<FoundAnomaly>& found);
  void step_back();
  void add_nonfinite(const Sample& sample, std::vector<FoundAnomaly>& found);

  const simd::Kernels& kernels_;
  SeriesData data_;
  std::unique_ptr<Detector> detector_;
  std::vector<Alarm> alarms_;
  std::uint64_t rows_ = 0;
  std::int64_t last_step_ = unknown;
  std::uint64_t first_row_for_rollback_ = 0;
  std::uint64_t first_row_for_nonfinite_ = 0;
};

}  // namespace ringtap::analysis
