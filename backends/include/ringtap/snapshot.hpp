// Everything that ringtap knows at one moment, as plain values.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ringtap/anomaly.hpp>
#include <ringtap/overflow.hpp>
#include <ringtap/training_summary.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

/// Of finite samples. What has no value (the mean of none, the deviation of one) is NaN.
struct Statistics {
  std::uint64_t count = 0;
  double mean = 0;
  double stddev = 0;  ///< with n - 1
  double min = 0;
  double max = 0;
  double p50 = 0;  ///< quantiles are nearest-rank
  double p90 = 0;
  double p95 = 0;
  double p99 = 0;
  double p999 = 0;
};

struct SeriesSummary {
  std::string name;
  Labels labels;
  std::string unit;  ///< "s" for a duration
  Preset preset = Preset::none;
  std::uint64_t nonfinite = 0;
  Statistics total;                         ///< of the whole run, with quantiles within 1%
  Statistics recent;                        ///< of the last Options::window samples, exactly
  Direction direction = Direction::stable;  ///< of those
  bool is_too_short = false;                ///< its detector has judged nothing yet
  std::vector<double> outline{};            ///< the means of up to 48 equal stretches of the whole run
};

struct Snapshot {
  Counts events;
  std::vector<SeriesSummary> series;      ///< in order of appearance
  std::vector<Anomaly> anomalies;         ///< the last Options::history, in the order of their samples
  std::uint64_t earlier_anomalies = 0;    ///< those that came before them
  std::vector<Pattern> patterns;          ///< highest score first
  std::vector<TrainingSummary> training;  ///< one for each experiment that has training events

  /// The series of this name that has these labels and the fewest others. Null if there is none, or a tie.
  RINGTAP_API const SeriesSummary* find(std::string_view name, const Labels& labels = {}) const&;
  const SeriesSummary* find(std::string_view name,
                            const Labels& labels = {}) const&& = delete;  // would dangle
};

/// A report for people to read, as `ringtap analyze` prints it. Its wording may change.
RINGTAP_API std::string to_string(const Snapshot& snapshot);

}  // namespace RINGTAP_ABI
}  // namespace ringtap
