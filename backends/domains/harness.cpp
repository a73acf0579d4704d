// The handler of `harness`: the experiment tracker.
#include <algorithm>
#include <list>

#include <ringtap/events/harness.hpp>

#include "domains/state_table.hpp"

namespace ringtap::domains {
namespace {

constexpr std::size_t longest_result = 256;  // bytes; the log and the recording have the whole

struct Stage {
  Label name;
  std::int64_t span = 0;  // 0: it has no id
  ExperimentStatus status = ExperimentStatus::running;
  std::optional<Time> started{};
  std::optional<Time> ended{};
  std::optional<double> seconds{};
  std::string result{};
};

// Lists, as an empty deque takes 600 bytes, and there may be thousands of experiments.
struct Tracker {
  std::list<Stage> active;
  std::list<Stage> finished;
  std::uint64_t finished_count = 0;
  std::vector<Label> failed;  // and not run again with success
};

class HarnessHandler final : public Builtin {
 public:
  explicit HarnessHandler(const Context& context)
      : catalogue_{context.catalogue}, history_{context.history}, trackers_{context, "experiment"} {}

  void handle(const Event& event) override {
    if (const auto start = event.as<harness::StageStart>()) return begin(*start, event);
    if (const auto stop = event.as<harness::StageStop>())
      return finish({stop->stage, stop->span.value(), ExperimentStatus::completed}, stop->duration,
                    stop->result, event);
    if (const auto error = event.as<harness::StageError>())
      return finish({error->stage, error->span.value(), ExperimentStatus::failed}, error->duration,
                    error->error, event);
  }

  void end(Ending ending, std::optional<Time> /*time*/) override {
    unfinished_ = ending == Ending::died      ? ExperimentStatus::failed
                  : ending == Ending::unknown ? ExperimentStatus::unknown
                                              : ExperimentStatus::interrupted;
  }

  void summarise(Snapshot& snapshot) const override {
    trackers_.for_each([&](std::string experiment, const std::string& /*label*/, const Tracker& tracker) {
      ExperimentSummary& summary = snapshot.experiments.emplace_back();
      summary.experiment = std::move(experiment);
      summary.status = !tracker.failed.empty()   ? ExperimentStatus::failed
                       : !tracker.active.empty() ? unfinished_
                                                 : ExperimentStatus::completed;
      summary.stages_finished = tracker.finished_count;
      for (const Stage& stage : tracker.finished)
        summary.finished.push_back(describe(stage, summary.timeline));
      for (const Stage& stage : tracker.active) summary.active.push_back(describe(stage, summary.timeline));
      std::ranges::stable_sort(summary.timeline, {}, &TimelineEntry::time);
    });
  }

 private:
  void begin(const harness::StageStart& start, const Event& event) {
    Tracker& tracker = trackers_.of(event);
    const std::int64_t span = start.span.value();
    if (span != 0 && std::ranges::count(tracker.finished, span, &Stage::span) != 0)
      return;  // its end was drained first
    tracker.active.push_back({start.stage, span, ExperimentStatus::running, event.time()});
    if (tracker.active.size() > history_) tracker.active.pop_front();
  }

  void finish(Stage stage, Duration duration, Text result, const Event& event) {
    Tracker& tracker = trackers_.of(event);
    const auto begun = std::ranges::find_if(tracker.active, [&](const Stage& each) {
      return each.name == stage.name && each.span == stage.span;
    });
    if (begun != tracker.active.end()) {
      stage.started = begun->started;
      tracker.active.erase(begun);
    } else if (duration.has_value() && duration.value() <= event.time().time_since_epoch().count()) {
      stage.started = event.time() - std::chrono::nanoseconds{duration.value()};
    }
    stage.ended = event.time();
    if (duration.has_value()) {
      stage.seconds = seconds_of(duration);
    } else if (stage.started) {
      stage.seconds = std::max(0.0, seconds_of(event.time() - *stage.started));
    }
    stage.result = core::shorten(result.value(), longest_result);

    std::erase(tracker.failed, stage.name);
    if (stage.status == ExperimentStatus::failed && tracker.failed.size() < history_)
      tracker.failed.push_back(stage.name);
    tracker.finished.push_back(std::move(stage));
    ++tracker.finished_count;
    if (tracker.finished.size() > history_) tracker.finished.pop_front();
  }

  StageSummary describe(const Stage& stage, std::vector<TimelineEntry>& timeline) const {
    const std::string name{catalogue_.label(id_of(stage.name))};
    if (stage.started) timeline.push_back({*stage.started, name, ExperimentStatus::running});
    if (stage.ended) timeline.push_back({*stage.ended, name, stage.status});
    return {name,        stage.ended ? stage.status : unfinished_, stage.started, stage.ended, stage.seconds,
            stage.result};
  }

  const core::Catalogue& catalogue_;
  const std::size_t history_;
  StateTable<Tracker> trackers_;
  ExperimentStatus unfinished_ = ExperimentStatus::running;  // of a stage that has not ended
};

}  // namespace

constinit const Domain harness_domain{"harness", make_handler<HarnessHandler>};

}  // namespace ringtap::domains
