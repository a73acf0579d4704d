// What the training handler knows of one experiment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ringtap/detail/config.hpp>

namespace ringtap {
inline namespace RINGTAP_ABI {

enum class ExperimentStatus : std::uint8_t { pending, running, completed, failed };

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
  std::string failure;  ///< the reason, when the status is `failed`

  std::uint64_t steps = 0;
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

  /// Those of `recent_steps` that name this epoch.
  std::vector<StepSummary> recent_steps_of(std::int64_t epoch) const {
    std::vector<StepSummary> found;
    for (const StepSummary& step : recent_steps) {
      if (step.epoch == epoch) found.push_back(step);
    }
    return found;
  }
};

}  // namespace RINGTAP_ABI
}  // namespace ringtap
