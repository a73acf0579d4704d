#include "pipeline/pipeline.hpp"

#include <algorithm>
#include <stdexcept>

#include <ringtap/events/self.hpp>
#include <ringtap/events/system.hpp>

#include "analysis/summary.hpp"
#include "core/encode.hpp"
#include "core/text.hpp"

namespace ringtap::pipeline {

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
      samplers_events_{catalogue.find_builtin(machine::Process::schema().name),
                       catalogue.find_builtin(machine::Gpu::schema().name)},
      anomalies_{options.history},
      dispatcher_{catalogue} {
  using namespace domains;
  Context context{catalogue,           table_,   router_, options.history, options.max_series,
                  options.stall_floor, operators};
  for (const auto& [category, make] :
       {training_domain, inference_domain, ensemble_domain, harness_domain, hedging_domain,
        custom_loss_domain, regularizer_domain, tinkex_domain, operator_domain}) {
    builtins_.push_back({category, std::string{"ringtap."}.append(category), make(context)});
    context.training = builtins_.front().handler.get();
  }
  for (const Attachment& builtin : builtins_) {
    if (analysis::StallWatch* watch = builtin.handler->stall_watch()) watches_.push_back({builtin, *watch});
  }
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
    } else if (dispatcher_.may_want(record.event)) {
      table_.begin_event();
      taken = router_.add(records.first(record.continuations + std::size_t{1}));
      dispatcher_.dispatch(record);
    } else {
      taken = router_.add(records);  // with no handler to call between them, all of this type at once
    }
    records = records.subspan(taken);
  }
  collect_anomalies();
  deliver_anomalies();
}

void Pipeline::tick(const core::Record& record) {
  const auto time = static_cast<std::int64_t>(record.time);
  table_.tick(time, core::tick_settles(record));
  note_drops(record);
  for (const Watch& watch : watches_) {
    if (const core::Pause pause = core::pause_at(record); pause.end != 0) watch.stalls.excuse(pause);
    if (!is_active(watch)) watch.stalls.disarm();
  }
  if (is_stall_due(time)) {
    const auto due = std::ranges::find_if(watches_, [&](const Watch& each) { return is_due(each, time); });
    table_.add_anomaly(due->stalls.raise(time, catalogue_));
  }
  if (std::exchange(has_new_events_, false)) last_event_ = time;
}

// The full ring's last records come a drain later, so the handlers are told again for a while.
void Pipeline::note_drops(const core::Record& tick) {
  constexpr std::int64_t grace_nanoseconds = 1'000'000'000;
  const auto time = static_cast<std::int64_t>(tick.time);
  const bool has_dropped = core::dropped_at(tick) > std::exchange(dropped_, core::dropped_at(tick));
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
  const bool had_events = has_new_events_ || last_event_ != 0;
  const auto time = had_events ? std::optional{Time{std::chrono::nanoseconds{last_record_}}} : std::nullopt;
  for (const Attachment& builtin : builtins_) builtin.handler->end(ending, time);
  feed({});
}

// A process has one stall at a time, whichever watch finds it first.
bool Pipeline::is_stall_due(std::int64_t time) const {
  return std::ranges::none_of(watches_, [](const Watch& each) { return each.stalls.is_stalled(); }) &&
         std::ranges::any_of(watches_, [&](const Watch& each) { return is_due(each, time); });
}

bool Pipeline::is_due(const Watch& watch, std::int64_t time) const {
  return watch.stalls.is_due(time, has_new_events_ ? time : last_event_) && is_active(watch);
}

bool Pipeline::is_active(const Watch& watch) const {
  return std::ranges::count(disabled_categories_, watch.builtin.category) == 0 &&
         dispatcher_.is_attached(watch.builtin.id);
}

// A series is analysed when its own column fills, so anomalies of different series are found out of
// order. The history puts them back, which makes it the same however the batches were cut.
void Pipeline::collect_anomalies() {
  if (!table_.has_anomalies()) return;
  for (analysis::FoundAnomaly& found : table_.take_anomalies()) {
    undelivered_.push_back(found.anomaly);
    ++anomaly_counts_[static_cast<std::size_t>(found.anomaly.kind)]
                     [static_cast<std::size_t>(found.anomaly.severity)];
    if (anomaly_tap_) anomaly_tap_(found.anomaly);
    anomalies_.add(std::move(found.anomaly), found.order);
  }
}

// Only between events, never from within the analysis: a callback may ask for a snapshot.
void Pipeline::deliver_anomalies() {
  while (!undelivered_.empty()) {
    const Anomaly anomaly = std::move(undelivered_.front());
    undelivered_.pop_front();
    const std::string series = core::display_name(anomaly.series, anomaly.labels);
    const self::AnomalyRaised event{series,
                                    to_string(anomaly.kind),
                                    to_string(anomaly.severity),
                                    anomaly.step ? Int{*anomaly.step} : Int{},
                                    anomaly.value,
                                    anomaly.message};
    auto encoded = core::EncodedEvent::of(core::anomaly_event, event);
    encoded.front().time =
        anomaly.time ? static_cast<std::uint64_t>(anomaly.time->time_since_epoch().count()) : 0;
    dispatcher_.raise(encoded.front(), &anomaly);
  }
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
  anomalies_.fill(snapshot);
  for (const auto& builtin : builtins_) builtin.handler->summarise(snapshot);
}

RawSnapshot Pipeline::snapshot(std::string_view series_pattern) {
  Snapshot partial;
  summarise(partial);
  return {std::move(partial), table_.copy(series_pattern), &kernels_};
}

Metrics Pipeline::metrics(bool with_every_sketch) {
  Metrics metrics;
  summarise(metrics.summaries);
  metrics.summaries.operators.clear();  // shapes would be a label with no end of values
  metrics.anomalies = anomaly_counts_;
  router_.count_events(metrics.events);
  table_.for_each([&](const analysis::SeriesData& data) {
    const bool has_sketch = with_every_sketch || is_timing(data.unit, data.preset);
    metrics.series.push_back({data.key, data.unit, data.preset, data.latest, data.latest_time, data.nonfinite,
                              data.moments, has_sketch ? data.sketch : analysis::Sketch{}});
  });
  return metrics;
}

}  // namespace ringtap::pipeline
