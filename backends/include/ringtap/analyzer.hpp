// The analysis without a Monitor: values in, anomalies and patterns out, on the caller's thread.
#pragma once

#include <map>
#include <memory>

#include <ringtap/options.hpp>
#include <ringtap/snapshot.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

struct Findings {
  std::vector<Anomaly> anomalies;
  std::vector<Pattern> patterns;  ///< highest score first
};

/// Any number can exist, and a copy goes on independently. Its const methods can be called from several
/// threads at once, and the others need it to themselves. One that was moved from can only be assigned to.
class RINGTAP_API Analyzer {
 public:
  /// The values of one moment, by the names of their series.
  using Values = std::map<std::string, double>;

  /// Watches every series with `preset`. `automatic` chooses by each series' name.
  explicit Analyzer(Preset preset = Preset::automatic);

  /// Reads `rules`, `limits`, `window`, `history` and `max_series`, which come from the environment where
  /// they are not set. Throws std::invalid_argument as a Monitor does.
  explicit Analyzer(const Options& options);

  Analyzer(const Analyzer& other);
  Analyzer(Analyzer&& other) noexcept;
  Analyzer& operator=(const Analyzer& other);
  Analyzer& operator=(Analyzer&& other) noexcept;
  ~Analyzer();

  /// Adds one sample to each series, and returns the anomalies that they raise. A new name starts a series.
  /// NaN and infinity are allowed: they can raise a `nonfinite` anomaly, and stay out of the statistics.
  std::vector<Anomaly> add(const Values& values, std::optional<std::int64_t> step = {});

  /// What add() would return, and the patterns after it. It works on a copy of the whole state.
  Findings preview(const Values& values, std::optional<std::int64_t> step = {}) const;

  /// The statistics, anomalies and patterns of all that was added.
  Snapshot snapshot() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
