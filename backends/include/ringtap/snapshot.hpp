// Everything that ringtap knows at one moment, as plain values.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ringtap/anomaly.hpp>
#include <ringtap/overflow.hpp>
#include <ringtap/summaries.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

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
  SeriesRole role = SeriesRole::gauge;      ///< never `automatic`
  bool is_count = false;                    ///< its samples are the amounts of RINGTAP_COUNT
  std::optional<double> last{};             ///< its latest sample, finite or not
  std::optional<double> best{};  ///< the lowest or the highest, by its role; absent if neither is good
};

/// One process of a recording. Its counts are of the program's events.
struct ProcessSummary {
  Properties properties;
  std::string ending;  ///< "closed", "recovered", "running", "recoverable" or "unknown"
  std::uint64_t read = 0;
  std::uint64_t dropped = 0;     ///< its rings were full
  std::uint64_t unrecorded = 0;  ///< its disk was too slow, or failed
  std::uint64_t damaged = 0;
  std::uint64_t deleted = 0;  ///< to keep within Options::max_recording_bytes

  // Where it was when it was last heard from.
  std::optional<Time> last_seen{};
  std::optional<std::int64_t> step{};
  std::optional<double> loss{};
  std::string open_scope{};  ///< the innermost, of the thread that makes the steps
  std::optional<Time> open_since{};
  std::string line{};  ///< of Python, if its steps had stopped
};

struct Snapshot {
  Counts events;
  std::vector<SeriesSummary> series;      ///< in order of appearance
  std::vector<Anomaly> anomalies;         ///< up to Options::history, in the order of their samples
  std::uint64_t earlier_anomalies = 0;    ///< those left out for them: the oldest of the mildest
  std::optional<Severity> worst;          ///< of all anomalies, the earlier ones too
  std::vector<Pattern> patterns;          ///< highest score first
  std::vector<TrainingSummary> training;  ///< one for each experiment that has training events

  // Each of these is in order of appearance.
  std::vector<InferenceSummary> inference;
  std::vector<ModelCacheSummary> model_caches;
  std::vector<HedgingSummary> hedging;
  std::vector<CallSummary> ensemble_members;
  std::vector<VoteSummary> votes;
  std::vector<ExperimentSummary> experiments;
  std::vector<CallSummary> remote_calls;  ///< of `tinkex`
  std::vector<CustomLossSummary> custom_losses;
  std::vector<RegularizerSummary> regularizers;
  std::vector<OperatorSummary> operators;

  /// Options::config; and the settings of its experiment, if only one has any.
  Labels config;

  // Only ringtap::analyze() fills these.
  std::vector<ProcessSummary> processes;
  std::vector<std::string> notes;  ///< sentences on what is missing from the input, or was left out
  bool has_gaps = false;           ///< data is missing or may be, and an anomaly could have been in it

  /// The tracker's summary of this experiment: a `pending` one if it has had no stage.
  RINGTAP_API ExperimentSummary experiment(std::string_view name) const;

  /// The series of this name that has these labels and the fewest others. Null if there is none, or a tie.
  RINGTAP_API const SeriesSummary* find(std::string_view name, const Labels& labels = {}) const&;
  const SeriesSummary* find(std::string_view name,
                            const Labels& labels = {}) const&& = delete;  // would dangle
};

/// A report for people to read, as `ringtap analyze` prints it. Its wording may change.
RINGTAP_API std::string to_string(const Snapshot& snapshot);

/// As `ringtap analyze --json` prints them. Keys may be added, and are never changed.
RINGTAP_API std::string to_json(const Snapshot& snapshot);
RINGTAP_API std::string to_json(const Anomaly& anomaly);

}  // namespace RINGTAP_ABI
}  // namespace ringtap
