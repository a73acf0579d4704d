// The handler of `training`: each experiment's status, steps, checkpoints and rates, and the anomaly
// `failure`.
#include <cmath>

#include <ringtap/events/tinkex.hpp>

#include "analysis/settings.hpp"
#include "core/text.hpp"
#include "domains/model_health.hpp"
#include "domains/state_table.hpp"
#include "domains/step_log.hpp"

namespace ringtap::domains {
namespace {

struct Run {
  Run(std::string_view name, const Context& context)
      : experiment{name}, log{context.history}, placeholders{context.table.is_rank()} {}

  // The next step does not follow from the last, in number or in time.
  void break_sequence() noexcept {
    log.break_sequence();
    step_began.reset();
  }

  std::string experiment;
  ExperimentStatus status = ExperimentStatus::pending;
  std::string failure;
  std::optional<std::int64_t> last_announced_epoch;
  std::optional<std::int64_t> highest_announced_epoch;  // that no rollback has undone
  StepLog log;
  analysis::PlaceholderFilter placeholders;
  std::int64_t last_step = analysis::unknown;
  std::uint64_t skipped_steps = 0;
  std::uint64_t claimed_steps = 0;  // by a heartbeat, since the last rollback

  // A step is timed from the first event of the step before to its own first event. The tokens of that
  // stretch are those of the events in it, however many share a step.
  std::optional<Time> step_began;
  std::optional<double> tokens_since;
  bool has_paused = false;  // in that stretch, for a checkpoint or an evaluation
  std::uint64_t timed_steps = 0;
  double last_step_seconds = 0;
  double timed_seconds = 0;
  double timed_tokens = 0;
  std::optional<analysis::SeriesIndex> step_time_series;
  std::optional<analysis::SeriesIndex> token_rate_series;
  bool has_parts = false;  // then those give the step's time

  // An update's figures wait for the event of their step, which may have its own, and whose loss speaks
  // first.
  std::optional<training::Update> update;
  std::optional<analysis::SeriesIndex> grad_norm_series;
  std::optional<analysis::SeriesIndex> learning_rate_series;
  ModelHealth health;
  Labels config;
};

// Steps far shorter than this are a test, or a log being replayed: their times are the scheduler's.
constexpr double step_time_resolution = 1e-3;

// A shared machine's pace comes and goes by half, for seconds at a time, in all parts of a step alike. So
// where the parts are known, a step that takes less than twice as long is told after a minute. A part that
// has doubled is told at once, as the step's slowdown.
constexpr double step_time_patience = 60;

void watch_parts(const Schema& schema, std::vector<analysis::Feed>& feeds) {
  if (schema.name != training::Parts::schema().name) return;
  for (analysis::Feed& feed : feeds) {
    feed.role = SeriesRole::duration;
    feed.resolution = step_time_resolution;
    feed.patience = std::numeric_limits<double>::infinity();
  }
}

// A LossGuard skips 12 steps at most for a spike, and a loss scaler settles within some 16.
constexpr std::int64_t critical_skips = 20;

// Steps that come this much further apart than before, and this much faster, were not run but leapt over.
constexpr double leap_in_strides = 64;
constexpr double leap_in_speed = 10;

class TrainingHandler final : public Builtin {
 public:
  explicit TrainingHandler(const Context& context)
      : context_{context},
        stalls_{context.stall_floor, "training.step",
                "Look for a hung collective, a stuck data loader or a deadlock."} {
    context.router.add_derivation(watch_parts);
  }

  analysis::StallWatch* stall_watch() noexcept override { return &stalls_; }

  void handle(const Event& event) override {
    if (const auto step = event.as<training::Step>()) return on_step(*step, event);
    if (const auto parts = event.as<training::Parts>()) return on_parts(*parts, event);
    if (const auto update = event.as<training::Update>()) return on_update(*update, event);
    if (const auto layer = event.as<training::Layer>()) return run_of(event).health.add(*layer, now(event));
    if (const auto setting = event.as<training::Setting>())
      return analysis::add_setting(setting->key.value(), setting->value.value(), run_of(event).config);
    if (const auto checkpoint = event.as<training::Checkpoint>())
      return on_checkpoint(run_of(event), *checkpoint);
    if (const auto saved = event.as<tinkex::CheckpointSaved>())
      return on_checkpoint(run_of(event), {saved->step});
    if (const auto epoch = event.as<training::Epoch>()) return on_epoch(run_of(event), epoch->epoch);
    if (const auto start = event.as<training::Start>())
      return change(run_of(event), ExperimentStatus::running, start->epoch);
    if (const auto stop = event.as<training::Stop>())
      return change(run_of(event), ExperimentStatus::completed, stop->epoch);
    if (const auto exception = event.as<training::Exception>()) {
      fail(run_of(event), ExperimentStatus::failed, exception->reason.value());
      return raise_failure(&run_of(event), exception->reason.value(), event.time());
    }
    if (const auto abort = event.as<training::Abort>()) return on_abort(*abort, event);
    if (const auto skip = event.as<training::Skip>()) return on_skip(*skip, event);
    if (const auto heartbeat = event.as<training::Heartbeat>()) on_heartbeat(*heartbeat, event);
  }

  bool review(explain::Fault& fault, std::uint64_t order, const analysis::Origin& origin) override {
    if (fault.anomaly.series.starts_with(analysis::part_prefix) && fault.anomaly.kind != AnomalyKind::limit)
      return origin.alarm.finding == detect::Finding::slowed && fault.anomaly.severity >= Severity::medium;
    const auto label = fault.anomaly.labels.find("experiment");
    const std::string_view experiment =
        label != fault.anomaly.labels.end() ? std::string_view{label->second} : "";
    const auto run = watched_.find(experiment);
    return run == watched_.end() ||
           run->second->health.review(fault.anomaly, context_.table.series(origin.series).data().role, order,
                                      run->second->log.stride());
  }

  void note_dropped(std::uint64_t work, std::int64_t time) noexcept override {
    if ((work & core::dropped_work::training_progress) != 0) stalls_.keep_alive(time);
    if ((work & core::dropped_work::training_end) != 0) stalls_.disarm();
  }

  void note_detached() noexcept override {
    for (const auto& run : runs_) {
      if (run) run->break_sequence();
    }
  }

  // Many programs never emit a stop. So of several that are running, only the latest dies with its process.
  // A process that has emitted nothing may be one that forked a daemon, and left.
  void end(Ending ending, std::optional<Time> time) override {
    const bool was_at_work = latest_ == nullptr ? time.has_value()
                                                : latest_->status == ExperimentStatus::running ||
                                                      latest_->status == ExperimentStatus::pending;
    if (ending == Ending::died && was_at_work) {
      constexpr std::string_view reason = "its process was killed, or crashed";
      if (latest_ != nullptr) fail(*latest_, ExperimentStatus::failed, reason);
      raise_failure(latest_, reason, time.value_or(Time{}));
    }
    for (const auto& run : runs_) {
      if (!run || run->status != ExperimentStatus::running) continue;
      run->status = ending == Ending::closed    ? ExperimentStatus::completed
                    : ending == Ending::unknown ? ExperimentStatus::unknown
                                                : ExperimentStatus::interrupted;
    }
  }

  void summarise(Snapshot& snapshot) const override {
    for (const auto& run : runs_) {
      if (!run) continue;
      TrainingSummary& summary = snapshot.training.emplace_back();
      summary.experiment = run->experiment;
      summary.status = run->status;
      summary.failure = run->failure;
      summary.skipped_steps = run->skipped_steps;
      summary.config = run->config;
      run->log.summarise(summary);
      summary.steps = std::max(summary.steps, run->claimed_steps);
      summary.highest_epoch = std::max(summary.highest_epoch, run->highest_announced_epoch);
      summary.steps_per_second = ratio(static_cast<double>(run->timed_steps), run->timed_seconds);
      summary.tokens_per_second = ratio(run->timed_tokens, run->timed_seconds);
    }
  }

 private:
  Run& run_of(const Event& event) {
    const core::ExperimentId id = experiment_of(event);
    if (id >= runs_.size()) runs_.resize(id + std::size_t{1});
    if (!runs_[id]) runs_[id] = std::make_unique<Run>(event.experiment(), context_);
    return *(latest_ = runs_[id].get());
  }

  static void announce(Run& run, Int epoch) {
    if (epoch.has_value()) run.last_announced_epoch = epoch.value();
    run.highest_announced_epoch = std::max(run.highest_announced_epoch, run.last_announced_epoch);
  }

  static void on_checkpoint(Run& run, const training::Checkpoint& checkpoint) {
    run.log.add(checkpoint);
    run.has_paused = true;
  }

  static void on_epoch(Run& run, Int epoch) {
    if (!epoch.has_value() || epoch.value() > run.last_announced_epoch) run.log.begin_epoch();
    announce(run, epoch);
  }

  // The pause between a stop and the next start is no step's time. A stop does not hide a failure.
  void change(Run& run, ExperimentStatus status, Int epoch) {
    announce(run, epoch);
    run.break_sequence();
    stalls_.disarm();
    const bool was_cut_short =
        run.status == ExperimentStatus::failed || run.status == ExperimentStatus::interrupted;
    if (was_cut_short && status == ExperimentStatus::completed) return;
    run.status = status;
    run.failure.clear();
  }

  void fail(Run& run, ExperimentStatus status, std::string_view reason) {
    change(run, status, {});
    run.failure = reason;
  }

  // One exception often ends a Trainer and then the Monitor's block, and is one failure.
  void on_abort(const training::Abort& abort, const Event& event) {
    const std::string_view reason = abort.reason.value();
    const bool is_interrupted = abort.interrupted.value();
    if (latest_ != nullptr && latest_->status == ExperimentStatus::failed && latest_->failure == reason)
      return;
    if (latest_ != nullptr && (!is_interrupted || latest_->status == ExperimentStatus::running))
      fail(*latest_, is_interrupted ? ExperimentStatus::interrupted : ExperimentStatus::failed, reason);
    if (!is_interrupted) raise_failure(latest_, reason, event.time());
  }

  void on_heartbeat(const training::Heartbeat& heartbeat, const Event& event) {
    stalls_.keep_alive(event.time().time_since_epoch().count());
    if (latest_ != nullptr && heartbeat.phase.has_value()) latest_->has_paused = true;
    if (heartbeat.steps.value() > 0)
      run_of(event).claimed_steps = static_cast<std::uint64_t>(heartbeat.steps.value());
  }

  void on_skip(const training::Skip& skip, const Event& event) {
    Run& run = run_of(event);
    ++run.skipped_steps;
    stalls_.keep_alive(event.time().time_since_epoch().count());
    if (skip.in_a_row.value() != critical_skips) return;
    const double loss = skip.loss.value_or(std::numeric_limits<double>::quiet_NaN());
    Anomaly anomaly = critical_anomaly("training.skip", &run, event.time());
    anomaly.kind = std::isfinite(loss) ? AnomalyKind::failure : AnomalyKind::nonfinite;
    anomaly.value = loss;
    anomaly.message = subject_of(&run) + " has skipped " + std::to_string(critical_skips) +
                      " steps in a row" + after_step(anomaly) + ", and its loss is " +
                      core::format_number(loss) +
                      ". It learns nothing: roll back, and look for an overflow or bad input.";
    context_.table.add_anomaly(std::move(anomaly));
  }

  void raise_failure(const Run* run, std::string_view reason, Time time) {
    Anomaly anomaly = critical_anomaly("training.exception", run, time);
    anomaly.message = subject_of(run) + " failed" + after_step(anomaly) +
                      (reason.empty() ? "." : ": " + core::printable(reason));
    context_.table.add_anomaly(std::move(anomaly));
  }

  static Anomaly critical_anomaly(const char* series, const Run* run, Time time) {
    constexpr double none = std::numeric_limits<double>::quiet_NaN();
    Anomaly anomaly{series, {}, AnomalyKind::failure, Severity::critical, 0, {}, time, none, {none, none},
                    1,      ""};
    if (run != nullptr && !run->experiment.empty()) anomaly.labels.emplace("experiment", run->experiment);
    if (run != nullptr && run->last_step != analysis::unknown) anomaly.step = run->last_step;
    return anomaly;
  }

  static std::string subject_of(const Run* run) {
    return run == nullptr || run->experiment.empty() ? "the run" : "the run " + core::quote(run->experiment);
  }

  static std::string after_step(const Anomaly& anomaly) {
    return anomaly.step ? " after step " + std::to_string(*anomaly.step) : "";
  }

  static bool is_leap(const Run& run, Int step, Time time) {
    if (!step.has_value() || !run.step_began) return false;
    const double steps = static_cast<double>(step.value()) - static_cast<double>(run.last_step);
    return steps > leap_in_strides * static_cast<double>(run.log.stride()) &&
           leap_in_speed * seconds_of(time - *run.step_began) < steps * run.last_step_seconds;
  }

  void on_step(training::Step step, const Event& event) {
    Run& run = run_of(event);
    run.status = ExperimentStatus::running;
    run.failure.clear();
    if (step.loss.has_value() && run.placeholders.is_placeholder(step.loss.value())) step.loss = {};
    if (is_leap(run, step.step, event.time())) run.break_sequence();
    const StepLog::Move move = run.log.add(step);
    if (std::exchange(run.last_step, run.log.last_step()) > run.log.last_step() &&
        move == StepLog::Move::forward)
      context_.table.restart_steps();
    note_work(event, step.step.value_or(analysis::unknown));
    if (run.update) {
      if (step.grad_norm.has_value()) run.update->grad_norm = {};
      if (step.learning_rate.has_value()) run.update->learning_rate = {};
    }
    if (step.tokens.has_value())
      run.tokens_since = run.tokens_since.value_or(0) + static_cast<double>(step.tokens.value());
    if (move == StepLog::Move::same_step || move == StepLog::Move::late) return;

    if (step.step.has_value()) context_.router.set_step(experiment_of(event), step.step.value());
    if (move == StepLog::Move::back) {
      run.claimed_steps = 0;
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
    run.last_step_seconds = seconds / static_cast<double>(run.log.stride());
    run.timed_steps += run.log.stride();
    run.timed_seconds += seconds;
    run.timed_tokens += run.tokens_since.value_or(0);
    if (!run.has_parts) add_step_time(run, run.last_step_seconds, run.log.last_step(), event);
    if (run.tokens_since && seconds > 0) {
      derive(run.token_rate_series, "training.tokens_per_second", {"tokens/s", Preset::none},
             *run.tokens_since / seconds, run.log.last_step(), event);
    }
  }

  void add_step_time(Run& run, double seconds, std::int64_t step, const Event& event) {
    if (std::exchange(run.has_paused, false) && run.step_time_series)
      context_.table.excuse_next(*run.step_time_series);
    analysis::Declared declared{"s", Preset::latency, SeriesRole::duration, step_time_resolution};
    if (run.has_parts) declared.patience = step_time_patience;
    derive(run.step_time_series, "training.step_time", declared, seconds, step, event);
  }

  void derive(std::optional<analysis::SeriesIndex>& series, const char* name,
              const analysis::Declared& declared, double value, std::int64_t step, const Event& event) {
    if (!series) series = context_.table.find_or_add({name, event.labels()}, declared);
    context_.table.append(*series, value, step, event.time().time_since_epoch().count());
  }

  void note_work(const Event& event, std::int64_t step) {
    stalls_.advance(event.time().time_since_epoch().count(), {experiment_of(event), step});
    context_.whereabouts.note_work(event.thread().id);
  }

  ModelHealth::Moment now(const Event& event, Int step = {}) const noexcept {
    return {context_.table.next_order(), step.value_or(context_.router.step_of(experiment_of(event)))};
  }

  // They come as the next step begins, so those of the last may follow its stop.
  void on_parts(const training::Parts& parts, const Event& event) {
    Run& run = run_of(event);
    const std::int64_t step = now(event, parts.step).step;
    if (run.status == ExperimentStatus::pending) run.status = ExperimentStatus::running;
    if (run.status == ExperimentStatus::running) note_work(event, step);
    double seconds = 0;
    for (const Duration part :
         {parts.data, parts.forward, parts.backward, parts.optimizer, parts.gc, parts.other})
      seconds += seconds_of(std::chrono::nanoseconds{part.value()});
    run.has_parts = true;
    add_step_time(run, seconds, step, event);
    add_update_figures(run, event);
  }

  void on_update(const training::Update& update, const Event& event) {
    Run& run = run_of(event);
    add_update_figures(run, event);
    run.update = update;
    watched_.emplace(run.experiment, &run);
    const ModelHealth::Moment moment = now(event, update.step);
    if (const auto predicate = run.health.add(update, moment)) {
      Anomaly anomaly = critical_anomaly("training.update", &run, event.time());
      if (moment.step != analysis::unknown) anomaly.step = moment.step;
      anomaly.message = subject_of(&run) + *predicate;
      context_.table.add_anomaly(std::move(anomaly));
    }
    if (update.learning_rate.has_value()) run.health.add_learning_rate(update.learning_rate.value(), moment);
  }

  void add_update_figures(Run& run, const Event& event) {
    const std::optional<training::Update> update = std::exchange(run.update, std::nullopt);
    if (!update) return;
    const std::int64_t step = now(event, update->step).step;
    if (update->grad_norm.has_value())
      derive(run.grad_norm_series, "training.step.grad_norm", {}, update->grad_norm.value(), step, event);
    if (update->learning_rate.has_value()) {
      derive(run.learning_rate_series, "training.step.learning_rate", {"", Preset::none},
             update->learning_rate.value(), step, event);
    }
  }

  Context context_;
  analysis::StallWatch stalls_;
  std::vector<std::unique_ptr<Run>> runs_;    // by experiment
  std::map<std::string_view, Run*> watched_;  // those with updates, by name
  Run* latest_ = nullptr;                     // to have had an event
};

}  // namespace

constinit const Domain training_domain{"training", make_handler<TrainingHandler>};

}  // namespace ringtap::domains

namespace ringtap::inline RINGTAP_ABI {

std::string_view to_string(ExperimentStatus status) noexcept {
  return core::name_of(status, {"pending", "running", "completed", "failed", "interrupted", "unknown"});
}

}  // namespace ringtap::inline RINGTAP_ABI
