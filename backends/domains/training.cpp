// The handler of `training`: each experiment's status, steps, checkpoints and rates.
#include <ringtap/events/tinkex.hpp>

#include "domains/state_table.hpp"
#include "domains/step_log.hpp"

namespace ringtap::domains {
namespace {

struct Run {
  Run(std::string_view name, std::size_t history) : experiment{name}, log{history} {}

  std::string experiment;
  ExperimentStatus status = ExperimentStatus::pending;
  std::string failure;
  std::optional<std::int64_t> last_announced_epoch;
  std::optional<std::int64_t> highest_announced_epoch;  // that no rollback has undone
  StepLog log;
  std::int64_t last_step = analysis::unknown;

  // A step is timed from the first event of the step before to its own first event. The tokens of that
  // stretch are those of the events in it, however many share a step.
  std::optional<Time> step_began;
  std::optional<double> tokens_since;
  std::uint64_t timed_steps = 0;
  double timed_seconds = 0;
  double timed_tokens = 0;
  std::optional<analysis::SeriesIndex> step_time_series;
  std::optional<analysis::SeriesIndex> token_rate_series;
};

// Steps far shorter than this are a test, or a log being replayed: their times are the scheduler's.
constexpr double step_time_resolution = 1e-3;

class TrainingHandler final : public Builtin {
 public:
  explicit TrainingHandler(const Context& context)
      : context_{context},
        stalls_{context.stall_floor, "training.step",
                "Look for a hung collective, a stuck data loader or a deadlock."} {}

  analysis::StallWatch* stall_watch() noexcept override { return &stalls_; }

  void handle(const Event& event) override {
    if (const auto step = event.as<training::Step>()) return on_step(*step, event);
    if (const auto checkpoint = event.as<training::Checkpoint>()) return run_of(event).log.add(*checkpoint);
    if (const auto saved = event.as<tinkex::CheckpointSaved>())
      return run_of(event).log.add(training::Checkpoint{saved->step});
    if (const auto epoch = event.as<training::Epoch>()) return on_epoch(run_of(event), epoch->epoch);
    if (const auto start = event.as<training::Start>())
      return change(run_of(event), ExperimentStatus::running, start->epoch);
    if (const auto stop = event.as<training::Stop>())
      return change(run_of(event), ExperimentStatus::completed, stop->epoch);
    if (const auto exception = event.as<training::Exception>()) {
      change(run_of(event), ExperimentStatus::failed, {});
      run_of(event).failure = exception->reason.value();
    }
  }

  void summarise(Snapshot& snapshot) const override {
    for (const auto& run : runs_) {
      if (!run) continue;
      TrainingSummary& summary = snapshot.training.emplace_back();
      summary.experiment = run->experiment;
      summary.status = run->status;
      summary.failure = run->failure;
      run->log.summarise(summary);
      summary.highest_epoch = std::max(summary.highest_epoch, run->highest_announced_epoch);
      summary.steps_per_second = ratio(static_cast<double>(run->timed_steps), run->timed_seconds);
      summary.tokens_per_second = ratio(run->timed_tokens, run->timed_seconds);
    }
  }

 private:
  Run& run_of(const Event& event) {
    const core::ExperimentId id = experiment_of(event);
    if (id >= runs_.size()) runs_.resize(id + std::size_t{1});
    if (!runs_[id]) runs_[id] = std::make_unique<Run>(event.experiment(), context_.history);
    return *runs_[id];
  }

  static void announce(Run& run, Int epoch) {
    if (epoch.has_value()) run.last_announced_epoch = epoch.value();
    run.highest_announced_epoch = std::max(run.highest_announced_epoch, run.last_announced_epoch);
  }

  static void on_epoch(Run& run, Int epoch) {
    if (!epoch.has_value() || epoch.value() > run.last_announced_epoch) run.log.begin_epoch();
    announce(run, epoch);
  }

  // The pause between a stop and the next start is no step's time. A stop does not hide a failure.
  void change(Run& run, ExperimentStatus status, Int epoch) {
    announce(run, epoch);
    run.step_began.reset();
    stalls_.disarm();
    if (run.status == ExperimentStatus::failed && status == ExperimentStatus::completed) return;
    run.status = status;
    run.failure.clear();
  }

  void on_step(const training::Step& step, const Event& event) {
    Run& run = run_of(event);
    run.status = ExperimentStatus::running;
    run.failure.clear();
    const StepLog::Move move = run.log.add(step);
    if (std::exchange(run.last_step, run.log.last_step()) > run.log.last_step() &&
        move == StepLog::Move::forward)
      context_.table.restart_steps();
    stalls_.advance(event.time().time_since_epoch().count(),
                    {experiment_of(event), step.step.value_or(analysis::unknown)});
    if (step.tokens.has_value())
      run.tokens_since = run.tokens_since.value_or(0) + static_cast<double>(step.tokens.value());
    if (move == StepLog::Move::same_step) return;

    if (step.step.has_value()) context_.router.set_step(experiment_of(event), step.step.value());
    if (move == StepLog::Move::back) {
      run.highest_announced_epoch.reset();
      announce(run, step.epoch);
    }
    if (move == StepLog::Move::forward && run.step_began) time_step(run, event);
    run.step_began = event.time();
    run.tokens_since.reset();
  }

  // The rate has no detector: it would tell of each slowdown a second time.
  void time_step(Run& run, const Event& event) {
    const double seconds = std::max(0.0, seconds_of(event.time() - *run.step_began));
    ++run.timed_steps;
    run.timed_seconds += seconds;
    run.timed_tokens += run.tokens_since.value_or(0);
    const auto derive = [&](auto& series, const char* name, const analysis::Declared& declared,
                            double value) {
      if (!series) series = context_.table.find_or_add({name, event.labels()}, declared);
      context_.table.append(*series, value, run.log.last_step(), event.time().time_since_epoch().count());
    };
    derive(run.step_time_series, "training.step_time", {"s", Preset::latency, step_time_resolution}, seconds);
    if (run.tokens_since && seconds > 0) {
      derive(run.token_rate_series, "training.tokens_per_second", {"tokens/s", Preset::none},
             *run.tokens_since / seconds);
    }
  }

  Context context_;
  analysis::StallWatch stalls_;
  std::vector<std::unique_ptr<Run>> runs_;  // by experiment
};

}  // namespace

constinit const Domain training_domain{"training", make_handler<TrainingHandler>};

}  // namespace ringtap::domains

namespace ringtap::inline RINGTAP_ABI {

std::string_view to_string(ExperimentStatus status) noexcept {
  return core::name_of(status, {"pending", "running", "completed", "failed"});
}

}  // namespace ringtap::inline RINGTAP_ABI
