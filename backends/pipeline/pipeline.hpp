// The pipeline: analysis, dispatch and the built-in handlers, as a function of the stream of records.
//
// It has no clock and no thread: time reaches it as ticks. The live consumer feeds it from the rings,
// and ringtap::analyze() from a file. Not thread-safe, but handlers may call anything here except feed().
//
// What is judged by the clock is judged as each whole second closes. The first event of a later second closes
// it, or else a tick. So the verdicts depend on the events' times, and not on where the ticks fall.
#pragma once

#include <deque>
#include <functional>

#include <ringtap/options.hpp>
#include <ringtap/snapshot.hpp>

#include "analysis/by_severity.hpp"
#include "analysis/count_rates.hpp"
#include "analysis/router.hpp"
#include "consumer/dispatcher.hpp"
#include "domains/builtin.hpp"
#include "pipeline/explainer.hpp"
#include "pipeline/series_copier.hpp"

namespace ringtap::pipeline {

// A snapshot whose costly part is still to be computed, on whichever thread wants it.
struct RawSnapshot {
  Snapshot partial;
  std::vector<analysis::SeriesData> series;
  const simd::Kernels* kernels = nullptr;

  Snapshot finish() &&;
};

class Pipeline {
 public:
  // The built-in handlers start attached. `operators` stands in for Options::operator_table.
  Pipeline(const core::Catalogue& catalogue, const Options& options, const simd::Kernels& kernels,
           const domains::OperatorSource& operators = {});

  // Whole events, and ticks. A time of 0 means that it is not known.
  void feed(std::span<const core::Record> records);

  // Nothing more will be fed.
  void end(domains::Ending ending);

  // An anomaly that was found elsewhere, to be delivered as if it had been found here.
  void raise(Anomaly anomaly) {
    table_.add_anomaly(std::move(anomaly));
    feed({});
  }

  // For a table, whose numbers are no events.
  analysis::SeriesIndex add_series(core::SeriesKey key, const analysis::Declared& declared) {
    return table_.find_or_add(std::move(key), declared);
  }
  void restart_steps() {
    table_.begin_event();
    table_.restart_steps();
  }
  void add_sample(analysis::SeriesIndex series, double value, std::int64_t step, std::int64_t time) {
    // A table has no live twin to agree with, and closing a second at each row would undo its batches.
    if (time >= second_end_ && (has_limits_ || explainer_.has_slowdowns())) close_seconds(time);
    table_.append(series, value, step, time);
    if (table_.has_anomalies()) feed({});
  }

  core::Dispatcher& dispatcher() noexcept { return dispatcher_; }

  // In place of Options::history.
  void keep_anomalies(std::size_t most) noexcept { anomalies_.set_capacity(most); }

  // Before the first event: this process is one rank of several.
  void mark_as_rank() noexcept { table_.mark_as_rank(); }

  // As the table's: a loss that resumes is compared with what it was in earlier attempts.
  std::optional<std::int64_t> resumed_step() const noexcept { return table_.resumed_step(); }
  void set_earlier_attempts(analysis::EarlierAttempts attempts) {
    table_.set_earlier_attempts(std::move(attempts));
    feed({});
  }
  analysis::LossTraces loss_traces() {
    table_.settle();
    return table_.loss_traces();
  }

  // A tap is shown every sample or every anomaly, from within the analysis, and must not call back.
  void tap_samples(std::function<void(const analysis::Batch&)> tap) { sample_tap_ = std::move(tap); }
  void tap_anomalies(std::function<void(const Anomaly&)> tap) { anomaly_tap_ = std::move(tap); }
  void tap_recoveries(std::function<void(const Anomaly&)> tap) { recovery_tap_ = std::move(tap); }

  // Of some categories, or of all. Both throw std::invalid_argument for a category that has none.
  // attach_builtins() returns the categories.
  EventPatterns attach_builtins(const std::vector<std::string>& categories);
  void detach_builtins(const std::vector<std::string>& categories);

  // The categories whose handlers are detached. The setter ignores those that have no built-in handler.
  std::vector<std::string> detached_builtins() const;
  void set_detached_builtins(const std::vector<std::string>& categories);

  // The silence of a category that is switched off is no stall.
  void set_disabled_categories(std::vector<std::string> categories) {
    disabled_categories_ = std::move(categories);
  }

  // Whether a tick at this time could raise an anomaly or end one, though no event has come.
  bool is_stall_due(std::int64_t time) const;

  // For the consumer's looks: whether such a tick would raise a stall, and whether work has stopped coming.
  bool has_stall_due(std::int64_t time) const;
  bool is_silent(std::int64_t time) const;

  // The events of those looks go here, and not to feed().
  analysis::Whereabouts& whereabouts() noexcept { return whereabouts_; }

  // The time of the last record or look.
  std::int64_t last_seen() const noexcept { return std::max(last_record_, whereabouts_.last_seen()); }
  bool has_series(const core::SeriesKey& key) const { return table_.has(key); }

  // Covers all that was fed. `events` is left for the feeder to fill.
  RawSnapshot snapshot(std::string_view series_pattern = "*");

  // Much less to copy. Only timings have their sketches, unless all are asked for.
  Metrics metrics(bool with_every_sketch);

 private:
  struct Attachment {
    std::string_view category;
    std::string id;
    std::unique_ptr<domains::Builtin> handler;
  };
  struct Watch {
    const Attachment& builtin;
    analysis::StallWatch& stalls;
    std::optional<core::SeriesKey> stalled{};  // of the stall that has been told, until it is over
  };

  std::vector<const Attachment*> builtins_of(const std::vector<std::string>& categories) const;
  std::size_t add_handled(std::span<const core::Record> records, std::uint64_t until);
  void tick(const core::Record& record);
  void watch_stalls(std::int64_t time);
  void close_seconds(std::int64_t time);
  bool close_second();
  void detach(const Attachment& builtin);
  void note_drops(const core::Record& tick);
  bool is_due(const Watch& watch, std::int64_t time) const;
  bool is_active(const Watch& watch) const;
  void summarise(Snapshot& snapshot);
  void collect_anomalies();
  void tell(explain::Fault fault, std::uint64_t order, const analysis::Origin& origin);  // of a series
  void tell(explain::Fault fault, std::int64_t time);                                    // of a watch
  void tell(Anomaly anomaly, std::uint64_t order);
  void deliver_anomalies();

  const core::Catalogue& catalogue_;
  const simd::Kernels& kernels_;
  analysis::SeriesTable table_;
  analysis::Router router_;
  analysis::TimedLimits limits_;
  analysis::CountRates rates_;
  analysis::Whereabouts whereabouts_;
  Explainer explainer_{table_};
  SeriesCopier copier_;
  std::function<void(const analysis::Batch&)> sample_tap_;
  std::vector<Attachment> builtins_;

  std::int64_t second_end_ = 1;  // of the open second; 1 until there is a time
  bool needs_close_ = false;     // that second has had events, or a watch is waiting for its end
  const bool has_limits_;
  const Labels config_;

  std::vector<Watch> watches_;
  std::vector<std::string> disabled_categories_;
  std::int64_t last_event_ = 0;  // the time of the tick after it
  std::int64_t last_record_ = 0;
  std::uint64_t dropped_ = 0;
  std::uint64_t dropped_work_ = 0;  // within the last second
  std::int64_t dropped_work_until_ = 0;
  bool has_new_events_ = false;
  std::array<std::optional<core::EventId>, 2> samplers_events_;  // they go on while the program hangs

  analysis::AnomalyHistory anomalies_;
  AnomalyCounts anomaly_counts_{};
  std::function<void(const Anomaly&)> anomaly_tap_;
  std::function<void(const Anomaly&)> recovery_tap_;
  std::deque<Anomaly> undelivered_;  // with `ended`, a recovery

  core::Dispatcher dispatcher_;  // last: its handlers refer to all of the above
};

}  // namespace ringtap::pipeline
