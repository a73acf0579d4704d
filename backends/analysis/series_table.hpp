// All the series of a run. Samples wait in a column for each, and the kernels run on whole batches.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include <ringtap/options.hpp>

#include "analysis/placeholder.hpp"
#include "analysis/series.hpp"

namespace ringtap::analysis {

class SeriesTable {
 public:
  // Dense, so that the cursors of ten thousand series fit the second-level cache. An idle series has
  // next == end: its first sample takes the slow path, which lists it as waiting.
  struct Column {
    Sample* next = nullptr;
    Sample* end = nullptr;
  };

  // Reads window, max_series, rules and limits. It can be copied once it is settled.
  SeriesTable(const Options& options, const simd::Kernels& kernels);

  // Before the first series: this process is one rank of several.
  void mark_as_rank() noexcept { is_rank_ = true; }
  bool is_rank() const noexcept { return is_rank_; }

  // Past max_series, the result is a stand-in for all further series of that name (it has the label
  // series="(other)"), or for all further names. A new name that is a loss, or that a limit or a rule
  // covers, still gets a series of its own, up to a further bound.
  SeriesIndex find_or_add(core::SeriesKey key, const Declared& declared);

  // In a stand-in, an alarm would not say whose it is. So ask before appending to one, and if the value
  // needs it, call add_for_alarm().
  bool is_stand_in(SeriesIndex index) const noexcept { return entries_[index].is_stand_in; }
  bool needs_own_series(SeriesIndex index, double value) const noexcept;
  SeriesIndex add_for_alarm(core::SeriesKey key, const Declared& declared, double value);

  // For a loop with no call in it, which can then keep all this in registers. Nothing else may touch the
  // table while it lives.
  class Appender {
   public:
    explicit Appender(SeriesTable& table) noexcept
        : table_{table}, columns_{table.columns_.data()}, order_{table.next_order_} {}
    ~Appender() { table_.next_order_ = order_; }
    Appender(const Appender&) = delete;
    Appender& operator=(const Appender&) = delete;

    Column& column(SeriesIndex index) const noexcept { return columns_[index]; }

    // Fails where append() would have to make room.
    bool try_append(Column& column, double value, std::int64_t step, std::int64_t time) noexcept {
      if (RINGTAP_UNLIKELY(column.next == column.end)) return false;
      __builtin_prefetch(column.next + 2, 1);  // with thousands of series, the next line is not in the cache
      *column.next++ = {value, step, time, order_++};
      return true;
    }

   private:
    SeriesTable& table_;
    Column* const columns_;
    std::uint64_t order_;
  };

  void append(SeriesIndex index, double value, std::int64_t step, std::int64_t time) {
    while (RINGTAP_UNLIKELY(!Appender{*this}.try_append(columns_[index], value, step, time)))
      make_room(index);
  }

  // To append many events by columns: take an order for each of their samples, and then give each series its
  // own, as sample_at(i), but no more than its room.
  std::size_t room(SeriesIndex index) const noexcept {
    return static_cast<std::size_t>(columns_[index].end - columns_[index].next);
  }
  std::uint64_t take_orders(std::uint64_t count) noexcept {
    return std::exchange(next_order_, next_order_ + count);
  }
  template <class SampleAt>
  void append_column(SeriesIndex index, std::size_t count, SampleAt sample_at) noexcept {
    Sample* const samples = std::exchange(columns_[index].next, columns_[index].next + count);
    for (std::size_t i = 0; i != count; ++i) samples[i] = sample_at(i);
  }

  // The next sample of this timing is long for a known reason, such as a checkpoint.
  void excuse_next(SeriesIndex index);

  // A loss that begins midway may be continuing an earlier attempt. This is the earliest step at which one
  // that has been analysed began, until the attempts are set. They can be set at any time, with the same
  // verdicts.
  std::optional<std::int64_t> resumed_step() const noexcept { return resumed_step_; }
  void set_earlier_attempts(EarlierAttempts attempts);

  // For a later attempt. Call settle() first.
  LossTraces loss_traces() const;

  // An event or a row is about to be appended. If it then turns out to begin an epoch whose steps count from
  // the start again, that is no rollback.
  void begin_event() noexcept { event_order_ = next_order_; }
  void restart_steps();

  // Analyses the waiting samples if `must`, or if the last time was long enough ago to keep the cost low.
  void tick(std::int64_t time, bool must);

  // Analyses them now.
  void settle();

  // The first series keep a timeline, and so can be evidence in another's anomaly.
  template <class Visit>
  void for_each_witness(Visit visit) const {
    for (const SeriesIndex index : witnesses_) visit(entries_[index].state);
  }
  void settle_witnesses();
  void age_timelines(std::int64_t time);

  const SeriesState& series(SeriesIndex index) const noexcept { return entries_[index].state; }

  bool has(const core::SeriesKey& key) const { return indices_.contains(key); }

  // How a series would be watched, by the user's rules.
  Watch watch_for(const core::SeriesKey& key, const Declared& declared) const {
    return choose_watch(key, declared, options_);
  }
  bool is_training(std::uint64_t order) const noexcept { return company_.is_training(order); }

  // The witness that is the time of a whole step, if `part` may be a part of that at this order.
  std::optional<SeriesIndex> whole_step_of(SeriesIndex part, std::uint64_t order) const;

  // The order of the next sample. Taking one gives a place to something that is no sample.
  std::uint64_t next_order() const noexcept { return next_order_; }
  std::uint64_t take_order() noexcept { return next_order_++; }

  // Adds an anomaly that belongs to no series, ordered after the samples so far.
  void add_anomaly(Anomaly anomaly) { found_.push_back({take_order(), std::move(anomaly)}); }

  // Anomalies not yet taken, in the order of their samples.
  bool has_anomalies() const noexcept { return !found_.empty(); }
  std::vector<FoundAnomaly> take_anomalies();

  // Of the series whose names match. Call settle() first.
  std::vector<SeriesData> copy(std::string_view pattern) const;

  // Calls visit(state) for each series, but for those that have had only placeholders.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Entry& entry : entries_) {
      if (entry.placeholders.has_seen_a_loss()) visit(entry.state);
    }
  }

  // `tap` is shown every sample, a batch at a time.
  void set_tap(std::function<void(const Batch&)> tap) { tap_ = std::move(tap); }

 private:
  struct Entry {
    SeriesState state;
    std::vector<Sample> buffer{};
    PlaceholderFilter placeholders{};
    bool is_waiting = false;
    bool is_stand_in = false;
  };

  SeriesIndex add(core::SeriesKey key, const Declared& declared);
  bool is_asked_for(const core::SeriesKey& key, const Declared& declared) const;
  void make_room(SeriesIndex index);
  void analyse(SeriesIndex index);
  void analyse_beside(SeriesIndex index, const LossTrace* training_loss);
  const LossTrace* training_loss_for(const SeriesState& series);
  void check_resumed(SeriesState& series);

  const simd::Kernels& kernels_;
  const Options options_;

  std::function<void(const Batch&)> tap_;
  std::vector<Column> columns_;
  std::deque<Entry> entries_;
  std::unordered_map<core::SeriesKey, SeriesIndex, core::SeriesKeyHash> indices_;
  std::unordered_set<std::string> names_;  // of the series within the cap
  std::vector<SeriesIndex> waiting_;
  std::vector<SeriesIndex> witnesses_;
  std::vector<FoundAnomaly> found_;
  Company company_;
  std::map<Labels, SeriesIndex> training_losses_;  // the first with these labels
  std::optional<EarlierAttempts> earlier_attempts_;
  std::optional<std::int64_t> resumed_step_;
  std::size_t correlated_series_ = 0;
  std::vector<std::uint64_t> epochs_;  // the latest few, as orders
  std::uint64_t event_order_ = 0;
  std::uint64_t next_order_ = 0;
  std::int64_t last_settled_ = 0;
  std::size_t asked_for_past_cap_ = 0;
  std::size_t nonfinite_past_cap_ = 0;
  std::size_t limited_past_cap_ = 0;
  bool is_rank_ = false;
  bool warned_of_cap_ = false;
};

}  // namespace ringtap::analysis
