#include "pipeline/pipeline.hpp"

#include <algorithm>
#include <stdexcept>

#include <ringtap/events/system.hpp>

#include "analysis/summary.hpp"
#include "core/encode.hpp"
#include "core/text.hpp"

namespace ringtap::pipeline {
namespace {

using detect::one_second;

// A tick leaves a second open for this long, for an event that was stamped in it but is drained late.
constexpr std::int64_t late_event_nanoseconds = one_second / 4;

// Of one silence, no more are closed one by one: a wrong date in a file must not take for ever.
constexpr std::size_t most_empty_seconds = std::size_t{2} * 3600;

// The last time at which a second can close without overflow.
constexpr std::int64_t latest_second = std::numeric_limits<std::int64_t>::max() - 2 * one_second;

}  // namespace

Snapshot RawSnapshot::finish() && {
  if (kernels != nullptr) analysis::summarise(series, *kernels, partial);
  return std::move(partial);
}

Pipeline::Pipeline(const core::Catalogue& catalogue, const Options& options, const simd::Kernels& kernels,
                   const domains::OperatorSource& operators)
    : catalogue_{catalogue},
      kernels_{kernels},
      table_{options, kernels},
      router_{catalogue, table_, options.max_series},
      limits_{options},
      has_limits_{!options.limits.empty()},
      config_{options.config},
      samplers_events_{catalogue.find_builtin(machine::Process::schema().name),
                       catalogue.find_builtin(machine::Gpu::schema().name)},
      anomalies_{options.history},
      dispatcher_{catalogue} {
  using namespace domains;
  Context context{catalogue,
                  table_,
                  router_,
                  whereabouts_,
                  has_limits_ ? &limits_ : nullptr,
                  options.history,
                  options.max_series,
                  options.stall_floor,
                  operators};
  for (const auto& [category, make] :
       {training_domain, inference_domain, ensemble_domain, harness_domain, hedging_domain,
        custom_loss_domain, regularizer_domain, tinkex_domain, operator_domain}) {
    builtins_.push_back({category, std::string{"ringtap."}.append(category), make(context)});
    context.training = builtins_.front().handler.get();
  }
  for (const Attachment& builtin : builtins_) {
    if (analysis::StallWatch* watch = builtin.handler->stall_watch()) watches_.push_back({builtin, *watch});
  }
  table_.set_tap([this](const analysis::Batch& batch) {
    if (has_limits_) limits_.add(batch);
    if (batch.series.is_increment) return rates_.add(batch);  // sinks get its rate
    if (sample_tap_) sample_tap_(batch);
  });
  attach_builtins({});
}

void Pipeline::feed(std::span<const core::Record> records) {
  while (!records.empty()) {
    const core::Record& record = records.front();
    std::size_t taken = 1;
    last_record_ = static_cast<std::int64_t>(record.time);
    has_new_events_ = has_new_events_ || (record.event != detail::tick_event &&
                                          std::ranges::count(samplers_events_, record.event) == 0);
    if (record.event == detail::tick_event) {
      tick(record);
    } else {
      if (last_record_ >= second_end_) close_seconds(last_record_);
      needs_close_ = true;
      const auto until = static_cast<std::uint64_t>(second_end_);
      // With no handler to call between them, the router takes all of this type at once.
      taken = dispatcher_.may_want(record.event) ? add_handled(records, until) : router_.add(records, until);
    }
    records = records.subspan(taken);
  }
  collect_anomalies();
  deliver_anomalies();
}

// Adds the first event, and those like it that its built-in handler can take at once. Returns how many
// records that was.
RINGTAP_INLINE std::size_t Pipeline::add_handled(std::span<const core::Record> records, std::uint64_t until) {
  const core::Record& record = records.front();
  const bool is_repeated = records.size() > 1 && record.continuations == 0 &&
                           analysis::header_of(records[1]) == analysis::header_of(record);
  const std::string_view only = is_repeated ? dispatcher_.only_builtin_of(record.event) : std::string_view{};
  const auto builtin = only.empty() ? builtins_.end() : std::ranges::find(builtins_, only, &Attachment::id);

  table_.begin_event();
  const std::size_t taken = router_.add(records.first(record.continuations + std::size_t{1}), until);
  dispatcher_.dispatch(record);
  if (table_.has_anomalies())
    collect_anomalies();  // while the handlers still remember the events before them
  if (builtin == builtins_.end()) return taken;
  const std::size_t alike = builtin->handler->handle_alike(record, records.subspan(1), until);
  last_record_ = static_cast<std::int64_t>(records[alike].time);
  return 1 + alike;
}

void Pipeline::tick(const core::Record& record) {
  const auto time = static_cast<std::int64_t>(record.time);
  // What excuses a silence comes first.
  note_drops(record);
  const core::Pause pause = core::pause_at(record);
  if (pause.end != 0) rates_.excuse(time);
  for (const Watch& watch : watches_) {
    if (pause.end != 0) {
      watch.stalls.excuse(pause);
      watch.builtin.handler->note_paused(pause);
    }
    if (!is_active(watch)) {
      watch.stalls.disarm();
      watch.builtin.handler->note_blind(time);
    }
  }
  if (time - late_event_nanoseconds >= second_end_) close_seconds(time - late_event_nanoseconds);
  table_.tick(time, core::tick_settles(record));
  watch_stalls(time);
  if (std::exchange(has_new_events_, false)) last_event_ = time;
}

// A process has one stall at a time, whichever watch finds it first.
void Pipeline::watch_stalls(std::int64_t time) {
  if (!has_stall_due(time)) return;
  Watch& due = *std::ranges::find_if(watches_, [&](const Watch& each) { return is_due(each, time); });
  table_.settle();
  collect_anomalies();
  explain::Fault stall{due.stalls.raise(time, catalogue_), "stall"};
  if (due.builtin.category == domains::inference_domain.category)
    stall.trouble = explain::Trouble::congestion;
  due.stalled = {stall.anomaly.series, stall.anomaly.labels};
  needs_close_ = true;
  const std::uint64_t order = table_.take_order();
  if (std::optional<Anomaly> told = explainer_.add(std::move(stall), order)) {
    whereabouts_.explain(*told, time);
    tell(std::move(*told), order);
  }
}

// Until the one that has `time` is open.
void Pipeline::close_seconds(std::int64_t time) {
  const std::int64_t end = (std::min(time, latest_second) / one_second + 1) * one_second;
  if (end <= second_end_) return;
  needs_close_ = second_end_ != 1;
  for (std::size_t count = 0; needs_close_ && second_end_ < end && count != most_empty_seconds; ++count) {
    needs_close_ = close_second();
    table_.age_timelines(std::exchange(second_end_, second_end_ + one_second));
  }
  if (std::exchange(second_end_, end) != end) table_.age_timelines(end - one_second);
}

bool Pipeline::close_second() {
  table_.settle();
  collect_anomalies();
  std::vector<explain::Fault> faults;
  bool needs_next = rates_.close_second(second_end_, table_);
  for (const Attachment& builtin : builtins_)
    needs_next |= builtin.handler->close_second(second_end_, faults);
  table_.settle();  // the rates
  collect_anomalies();
  needs_next |= limits_.close_second(second_end_, faults);
  needs_next |= explainer_.close_second(second_end_, faults);
  for (Watch& watch : watches_) {
    if (watch.stalled && !watch.stalls.has_raised())
      faults.push_back(explain::Fault::over(*std::exchange(watch.stalled, std::nullopt), "stall"));
  }
  // The worst speaks for its incident, which goes on if one of its faults begins as another ends.
  std::ranges::stable_sort(faults, std::greater{}, [](const explain::Fault& fault) {
    return std::pair{!fault.is_over, fault.anomaly.severity};
  });
  for (explain::Fault& fault : faults) tell(std::move(fault), second_end_);
  return needs_next;
}

// The full ring's last records come a drain later, so the handlers are told again for a while.
void Pipeline::note_drops(const core::Record& tick) {
  constexpr std::int64_t grace_nanoseconds = 1'000'000'000;
  const auto time = static_cast<std::int64_t>(tick.time);
  const bool has_dropped = core::dropped_at(tick) > std::exchange(dropped_, core::dropped_at(tick));
  if (has_dropped) rates_.excuse(time);
  std::uint64_t work = core::work_dropped_at(tick);
  if (work == 0 && has_dropped) work = ~work;
  if (time >= dropped_work_until_) dropped_work_ = 0;
  if (work > core::dropped_work::is_known) {
    dropped_work_ |= work;
    dropped_work_until_ = time + grace_nanoseconds;
  }
  if (dropped_work_ == 0) return;
  for (const Watch& watch : watches_) watch.builtin.handler->note_dropped(dropped_work_, time);
}

void Pipeline::end(domains::Ending ending) {
  table_.settle();
  const bool was_at_work = has_new_events_ || last_event_ != 0 || !whereabouts_.evidence(0).empty();
  const auto time = was_at_work ? std::optional{Time{std::chrono::nanoseconds{last_seen()}}} : std::nullopt;
  std::optional<Time> silent_since;  // a process that is killed in a hang may have had no stall yet
  for (const Watch& watch : watches_) {
    if (watch.stalls.is_silent(last_seen()) && !watch.stalls.has_raised())
      silent_since = Time{std::chrono::nanoseconds{*watch.stalls.last_work()}};
  }
  collect_anomalies();
  for (const Attachment& builtin : builtins_) builtin.handler->end(ending, time);
  for (analysis::FoundAnomaly& death : table_.take_anomalies()) {
    death.anomaly.began = silent_since;
    whereabouts_.explain(death.anomaly, last_seen());
    tell(std::move(death.anomaly), death.order);
  }
  feed({});
}

bool Pipeline::is_stall_due(std::int64_t time) const {
  return (needs_close_ && second_end_ != 1 && time - late_event_nanoseconds >= second_end_) ||
         has_stall_due(time);
}

bool Pipeline::has_stall_due(std::int64_t time) const {
  return std::ranges::none_of(watches_, [](const Watch& each) { return each.stalls.is_stalled(); }) &&
         std::ranges::any_of(watches_, [&](const Watch& each) { return is_due(each, time); });
}

bool Pipeline::is_silent(std::int64_t time) const {
  return std::ranges::any_of(watches_, [&](const Watch& each) { return each.stalls.is_silent(time); });
}

bool Pipeline::is_due(const Watch& watch, std::int64_t time) const {
  return watch.stalls.is_due(time, has_new_events_ ? time : last_event_) && is_active(watch);
}

bool Pipeline::is_active(const Watch& watch) const {
  return std::ranges::count(disabled_categories_, watch.builtin.category) == 0 &&
         dispatcher_.is_attached(watch.builtin.id);
}

auto Pipeline::builtins_of(const std::vector<std::string>& categories) const
    -> std::vector<const Attachment*> {
  for (const std::string& category : categories) {
    if (std::ranges::count(builtins_, category, &Attachment::category) == 0)
      throw std::invalid_argument{"ringtap: the category " + core::quote(category) +
                                  " has no built-in handler"};
  }
  std::vector<const Attachment*> chosen;
  for (const Attachment& builtin : builtins_) {
    if (categories.empty() || std::ranges::count(categories, builtin.category) != 0)
      chosen.push_back(&builtin);
  }
  return chosen;
}

EventPatterns Pipeline::attach_builtins(const std::vector<std::string>& categories) {
  EventPatterns attached;
  for (const Attachment* builtin : builtins_of(categories)) {
    attached.emplace_back(builtin->category);
    const auto handle = [handler = builtin->handler.get()](const Event& event) { handler->handle(event); };
    dispatcher_.attach({builtin->id, {attached.back()}, handle, core::HandlerRank::builtin});
  }
  return attached;
}

void Pipeline::detach(const Attachment& builtin) {
  dispatcher_.detach(builtin.id);
  builtin.handler->note_detached();
}

void Pipeline::detach_builtins(const std::vector<std::string>& categories) {
  for (const Attachment* builtin : builtins_of(categories)) detach(*builtin);
}

std::vector<std::string> Pipeline::detached_builtins() const {
  std::vector<std::string> categories;
  for (const auto& builtin : builtins_) {
    if (!dispatcher_.is_attached(builtin.id)) categories.emplace_back(builtin.category);
  }
  return categories;
}

void Pipeline::set_detached_builtins(const std::vector<std::string>& categories) {
  attach_builtins({});
  for (const auto& builtin : builtins_) {
    if (std::ranges::count(categories, builtin.category) != 0) detach(builtin);
  }
}

void Pipeline::summarise(Snapshot& snapshot) {
  table_.settle();
  collect_anomalies();
  std::vector<explain::Fault> faults;
  limits_.take_faults(faults);
  for (const explain::Fault& fault : faults)
    tell(fault, fault.anomaly.time.value_or(Time{}).time_since_epoch().count());
  anomalies_.fill(snapshot);
  for (const auto& builtin : builtins_) builtin.handler->summarise(snapshot);
}

RawSnapshot Pipeline::snapshot(std::string_view series_pattern) {
  Snapshot partial;
  summarise(partial);
  partial.config = config_;
  const auto has_config = [](const TrainingSummary& run) { return !run.config.empty(); };
  if (std::ranges::count_if(partial.training, has_config) == 1) {
    const Labels& settings = std::ranges::find_if(partial.training, has_config)->config;
    partial.config.insert(settings.begin(), settings.end());
  }
  return {std::move(partial), table_.copy(series_pattern), &kernels_};
}

Metrics Pipeline::metrics(bool with_every_sketch) {
  Metrics metrics;
  summarise(metrics.summaries);
  metrics.summaries.operators.clear();  // shapes would be a label with no end of values
  metrics.anomalies = anomaly_counts_;
  for (const auto& builtin : builtins_) builtin.handler->add_exemplars(metrics.exemplars);
  router_.count_events(metrics.events);
  metrics.series = copier_.copy(table_, with_every_sketch);
  return metrics;
}

}  // namespace ringtap::pipeline
