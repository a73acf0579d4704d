// What the built-in handlers know. Each summary is of one experiment, and some are of one model, strategy
// or name. Times are in seconds, and a ratio over nothing is 0.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ringtap/event.hpp>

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

enum class ExperimentStatus : std::uint8_t {
  pending,
  running,
  completed,
  failed,
  interrupted,  ///< it ended early, and nothing says that it failed: by Ctrl-C, say
  unknown,      ///< it was running where its recording breaks off
};

/// The name of the enumerator.
RINGTAP_API std::string_view to_string(ExperimentStatus status) noexcept;

/// All the events that share a step: tokens are summed, the loss is averaged, and the rest is the last.
struct StepSummary {
  std::int64_t step = 0;
  std::optional<std::int64_t> epoch;
  std::optional<double> loss;
  std::optional<double> grad_norm;
  std::optional<double> learning_rate;
  std::optional<std::int64_t> tokens;
};

struct CheckpointSummary {
  std::optional<std::int64_t> step;
  std::optional<double> loss;
  std::optional<double> accuracy;
  std::optional<double> val_loss;
};

/// A rollback supersedes the steps and checkpoints that it undoes: they are in none of this, except for
/// the two rates, which describe all the work that was done.
struct TrainingSummary {
  std::string experiment;
  ExperimentStatus status = ExperimentStatus::pending;
  std::string failure;  ///< the reason, when the status is `failed` or `interrupted`

  std::uint64_t steps = 0;  ///< by their numbers, so also those between two events
  std::uint64_t rollbacks = 0;
  std::optional<std::int64_t> highest_epoch;
  std::optional<double> final_loss;  ///< of the last step, so absent if that had none
  std::optional<double> best_loss;   ///< the lowest finite one
  std::optional<std::int64_t> best_step;
  double steps_per_second = 0;
  double tokens_per_second = 0;

  std::uint64_t checkpoints = 0;
  std::vector<CheckpointSummary> recent_checkpoints;  ///< up to Options::history, oldest first
  std::vector<StepSummary> recent_steps;              ///< likewise
  std::uint64_t skipped_steps = 0;                    ///< as a LossGuard advised
  Labels config{};                                    ///< from its `training.setting` events

  /// Those of `recent_steps` that name this epoch.
  std::vector<StepSummary> recent_steps_of(std::int64_t epoch) const {
    std::vector<StepSummary> found;
    for (const StepSummary& step : recent_steps) {
      if (step.epoch == epoch) found.push_back(step);
    }
    return found;
  }
};

/// Reasons that differ only in their numbers are one, with `#` for each number.
struct FailureReason {
  std::string reason;  ///< "(other)" for all past a model's first 16
  std::uint64_t count = 0;
};

struct InferenceSummary {
  std::string experiment;
  std::string model;
  std::uint64_t requests = 0;  ///< that have ended, in any way
  std::uint64_t failures = 0;
  std::uint64_t cancellations = 0;
  std::uint64_t in_flight = 0;

  double total_seconds = 0;  ///< of those that completed or were cancelled
  double mean_seconds = 0;   ///< of those that completed
  Statistics latency;        ///< likewise

  std::uint64_t tokens = 0;  ///< of those that completed or were cancelled
  std::uint64_t input_tokens = 0;
  double mean_tokens = 0;             ///< of those that gave their number
  double tokens_per_second = 0;       ///< over total_seconds
  double wall_tokens_per_second = 0;  ///< from the first request's start to the last one's end
  Statistics time_to_first_token;
  Statistics time_per_output_token;  ///< (duration - time to first token) / (tokens - 1)

  bool is_cached = false;
  std::uint64_t cache_hits = 0;
  std::uint64_t loads = 0;

  std::vector<FailureReason> failure_reasons;  ///< the commonest first
};

struct ModelCacheSummary {
  std::string experiment;
  std::uint64_t models_cached = 0;  ///< loaded, and neither evicted nor cleared since
  std::uint64_t hits = 0;
  std::uint64_t loads = 0;
  std::uint64_t evictions = 0;
  double hit_rate = 0;  ///< hits / (hits + loads)
  Statistics load_time;
};

struct HedgingSummary {
  std::string experiment;
  std::string strategy;
  std::uint64_t requests = 0;
  std::uint64_t attempts = 0;
  std::uint64_t hedged = 0;  ///< requests that had a backup
  std::uint64_t backup_wins = 0;
  double hedge_rate = 0;     ///< hedged / requests
  double win_rate = 0;       ///< backup wins / hedged
  double effectiveness = 0;  ///< backup wins / requests
  double extra_load = 0;     ///< (attempts - requests) / requests
  double extra_cost = 0;     ///< the cost of backups / that of primaries; with no costs, as `extra_load`
  Statistics latency;
};

/// Of an ensemble's member, or of an operation of a remote training service.
struct CallSummary {
  std::string experiment;
  std::string name;
  std::uint64_t calls = 0;
  std::uint64_t failures = 0;
  Statistics latency;  ///< of those that did not fail
};

struct VoteSummary {
  std::string experiment;
  std::string strategy;
  std::uint64_t votes = 0;
  double mean_models = 0;
  Statistics latency;
  Statistics consensus;
};

struct CustomLossSummary {
  std::string experiment;
  std::uint64_t computations = 0;
  std::uint64_t failures = 0;
  /// The sum of their totals over the sum of the losses, where both are finite.
  double regularizer_share = 0;
  Statistics latency;
};

struct RegularizerSummary {
  std::string experiment;
  std::string name;
  std::uint64_t computations = 0;
  std::uint64_t failures = 0;
  std::optional<double> weight;  ///< the latest
  Statistics value;
  Statistics contribution;
  Statistics latency;
};

/// Of the calls of one operator with one dtype and the same shapes.
struct OperatorSummary {
  std::string experiment;
  std::string op;
  std::string dtype;
  std::string shapes;
  std::uint64_t calls = 0;
  Statistics latency;               ///< of those that were timed
  std::optional<double> predicted;  ///< by Options::operator_table, where that has a hit
};

struct StageSummary {
  std::string name;
  ExperimentStatus status = ExperimentStatus::running;
  std::optional<Time> started;  ///< absent for a stop that had neither a start nor a duration
  std::optional<Time> ended;
  std::optional<double> seconds;
  std::string result;  ///< or the error
};

struct TimelineEntry {
  Time time;
  std::string stage;
  ExperimentStatus status = ExperimentStatus::running;  ///< what the stage became
};

/// The experiment tracker's. An experiment is `pending` before its first stage, `failed` from a stage's error
/// until that stage succeeds, and otherwise `running` or `completed` by whether a stage is active.
struct ExperimentSummary {
  std::string experiment;
  ExperimentStatus status = ExperimentStatus::pending;
  std::uint64_t stages_finished = 0;
  std::vector<StageSummary> active;     ///< up to Options::history, oldest first
  std::vector<StageSummary> finished;   ///< likewise
  std::vector<TimelineEntry> timeline;  ///< of those stages, by time
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
