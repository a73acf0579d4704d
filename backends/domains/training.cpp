// The handler of `training`: each experiment's status, steps and checkpoints, and the anomaly `failure`.
#include <cmath>

#include <ringtap/events/tinkex.hpp>

#include "analysis/settings.hpp"
#include "core/text.hpp"
#include "domains/model_health.hpp"
#include "domains/state_table.hpp"
#include "domains/step_log.hpp"
#include "domains/step_series.hpp"

namespace ringtap::domains {
namespace {

struct Run {
  Run(std::string_view name, const Context& context)
      : experiment{name}, log{context.history}, placeholders{context.table.is_rank()}, series{context} {}

  // The next step does not follow from the last, in number or in time.
  void break_sequence() noexcept {
    log.break_sequence();
    series.break_sequence();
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
  StepSeries series;
  ModelHealth health;
  Labels config;
};

// A LossGuard skips 12 steps at most for a spike, and a loss scaler settles within some 16.
constexpr std::int64_t critical_skips = 20;

// Sums of some hundred of these are exact, also as doubles.
constexpr std::int64_t largest_even_step = std::int64_t{1} << 44U;

class TrainingHandler final : public Builtin {
 public:
  explicit TrainingHandler(const Context& context)
      : context_{context},
        stalls_{context.stall_floor, "training.step",
                "Look for a hung collective, a stuck data loader or a deadlock."} {
    context.router.add_derivation(StepSeries::watch_parts);
  }

  analysis::StallWatch* stall_watch() noexcept override { return &stalls_; }

  void handle(const Event& event) override { is<training::Step>(event) ? on_step(event) : on_other(event); }

  // Steps that go on at an even stride, as in a replay or a very fast loop, are added by columns.
  std::size_t handle_alike(const core::Record& last, std::span<const core::Record> rest,
                           std::uint64_t until) override {
    if (!is<training::Step>(core::EventAccess::view(last, context_.catalogue)) || !has_moved_forward_)
      return 0;
    Run& run = *latest_;
    const auto like = fields_of<training::Step>(last);
    const std::uint64_t stride = run.log.stride();
    if (!run.placeholders.has_seen_a_loss() && like.loss.has_value()) return 0;
    if (run.last_step < 0 || run.last_step > largest_even_step || stride > largest_even_step) return 0;

    const std::size_t room =
        std::min({rest.size(), context_.router.room_for(last), run.series.room_for(like)});
    std::size_t count = 0;
    for (const core::Record* before = &last; count != room; before = &rest[count++]) {
      const core::Record& next = rest[count];
      const std::int64_t step = run.last_step + static_cast<std::int64_t>(stride);
      if (analysis::header_of(next) != analysis::header_of(last) || next.time == 0 || next.time >= until ||
          fields_of<training::Step>(next).step.value() != step ||
          (like.tokens.has_value() && next.time <= before->time))
        break;
      stalls_.advance(static_cast<std::int64_t>(next.time), {next.experiment, run.last_step = step});
    }
    if (count == 0) return 0;
    run.log.add_forward(rest.first(count));
    run.series.add_columns(rest.first(count), stride);
    context_.router.set_step(last.experiment, run.last_step);
    note_worker(core::EventAccess::view(rest[count - 1], context_.catalogue));
    return count;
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
      run->series.summarise(summary);
    }
  }

 private:
  [[gnu::noinline]] void on_other(const Event& event) {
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

  RINGTAP_INLINE Run& run_of(const Event& event) {
    const core::ExperimentId id = experiment_of(event);
    if (id >= runs_.size() || !runs_[id]) add_run(event);
    return *(latest_ = runs_[id].get());
  }

  void add_run(const Event& event) {
    runs_.resize(std::max(runs_.size(), experiment_of(event) + std::size_t{1}));
    runs_[experiment_of(event)] = std::make_unique<Run>(event.experiment(), context_);
  }

  static void announce(Run& run, Int epoch) {
    if (epoch.has_value()) run.last_announced_epoch = epoch.value();
    run.highest_announced_epoch = std::max(run.highest_announced_epoch, run.last_announced_epoch);
  }

  static void on_checkpoint(Run& run, const training::Checkpoint& checkpoint) {
    run.log.add(checkpoint);
    run.series.note_pause();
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
    stalls_.keep_alive(nanoseconds_of(event));
    if (latest_ != nullptr && heartbeat.phase.has_value()) latest_->series.note_pause();
    if (heartbeat.steps.value() > 0)
      run_of(event).claimed_steps = static_cast<std::uint64_t>(heartbeat.steps.value());
  }

  void on_skip(const training::Skip& skip, const Event& event) {
    Run& run = run_of(event);
    ++run.skipped_steps;
    stalls_.keep_alive(nanoseconds_of(event));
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

  void on_step(const Event& event) {
    auto step = fields_of<training::Step>(event);
    Run& run = run_of(event);
    run.status = ExperimentStatus::running;
    run.failure.clear();
    if (step.loss.has_value() && run.placeholders.is_placeholder(step.loss.value())) step.loss = {};
    const double steps = static_cast<double>(step.step.value()) - static_cast<double>(run.last_step);
    if (step.step.has_value() && run.series.is_leap(steps, run.log.stride(), event.time()))
      run.break_sequence();
    const StepLog::Move move = run.log.add(step);
    has_moved_forward_ = move == StepLog::Move::forward;
    if (std::exchange(run.last_step, run.log.last_step()) > run.log.last_step() &&
        move == StepLog::Move::forward)
      context_.table.restart_steps();
    note_work(event, step.step.value_or(analysis::unknown));
    run.series.add(step);
    if (move == StepLog::Move::same_step || move == StepLog::Move::late) return;

    if (step.step.has_value()) context_.router.set_step(experiment_of(event), step.step.value());
    if (move == StepLog::Move::back) {
      run.claimed_steps = 0;
      run.highest_announced_epoch.reset();
      announce(run, step.epoch);
      run.series.break_sequence();
    }
    run.series.begin_step(run.last_step, run.log.stride(), event);
  }

  RINGTAP_INLINE void note_work(const Event& event, std::int64_t step) {
    stalls_.advance(nanoseconds_of(event), {experiment_of(event), step});
    note_worker(event);
  }

  // Event::thread() would also measure the thread's name.
  RINGTAP_INLINE void note_worker(const Event& event) {
    const core::Origin origin = core::origin_of(core::EventAccess::records(event)[0]);
    context_.whereabouts.note_work(core::is_numbered(origin) ? context_.catalogue.threads()[origin].id
                                                             : event.thread().id);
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
    run.series.add(parts, step, event);
  }

  void on_update(const training::Update& update, const Event& event) {
    Run& run = run_of(event);
    run.series.add(update, event);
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

  Context context_;
  analysis::StallWatch stalls_;
  std::vector<std::unique_ptr<Run>> runs_;    // by experiment
  std::map<std::string_view, Run*> watched_;  // those with updates, by name
  Run* latest_ = nullptr;                     // to have had an event
  bool has_moved_forward_ = false;            // with the latest step
};

}  // namespace

constinit const Domain training_domain{"training", make_handler<TrainingHandler>};

}  // namespace ringtap::domains

namespace ringtap::inline RINGTAP_ABI {

std::string_view to_string(ExperimentStatus status) noexcept {
  return core::name_of(status, {"pending", "running", "completed", "failed", "interrupted", "unknown"});
}

}  // namespace ringtap::inline RINGTAP_ABI
