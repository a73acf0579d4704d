#include "job/line_export.hpp"

#include <algorithm>

#include "core/encode.hpp"
#include "job/merged_streams.hpp"

namespace ringtap::job {
namespace {

constexpr std::size_t most_ticks_in_line = 2048;    // at up to 200 bytes each, within a line's 1 MiB
constexpr std::size_t most_records_ahead = 65'536;  // 4 MiB of anomalies and ticks after a last event

// A recording has a tick after each drain. Most only show that time has passed, as the event after them
// does too. This keeps the others, of one process.
class TickSieve {
 public:
  void add_tick(core::Record tick) {
    if (kept_.size() < most_ticks_in_line / 2) keep_last();  // of a long silence, the start is enough
    const bool has_dropped = core::dropped_at(tick) > std::exchange(dropped_, core::dropped_at(tick));
    if (core::work_dropped_at(tick) == 0 && has_dropped)  // release 0.1.0 did not say what
      tick = core::make_tick(static_cast<std::int64_t>(tick.time), false, dropped_, any_work,
                             core::pause_at(tick));
    if (core::work_dropped_at(tick) > core::dropped_work::is_known) keep_until_ = tick.time + after_drops;
    last_ = tick;
    if (has_dropped || core::pause_at(tick).end != 0 || tick.time < keep_until_ ||
        std::exchange(is_wanted_, false))
      keep_last();
  }

  // Only the program's own events end a silence, and one that comes late finds its second closed.
  void add_event(const core::Record& record, const Schema& schema) {
    constexpr std::uint64_t second = 1'000'000'000;
    const bool is_late = last_ && record.time / second < last_->time / second;
    if (recording::is_own(record) || schema.category() == "system" || is_late) keep_last();
    last_.reset();
    is_wanted_ = is_wanted_ || schema.name == recording::Settings::schema().name;  // they apply at a tick
  }

  void keep_last() {
    if (!last_) return;
    if (kept_.size() == most_ticks_in_line) kept_.pop_front();
    kept_.push_back(*std::exchange(last_, std::nullopt));
  }

  std::vector<core::Record> take(const ReadOptions& filter) {
    std::vector<core::Record> ticks;
    for (; !kept_.empty(); kept_.pop_front()) {
      if (covers(filter, Time{std::chrono::nanoseconds{kept_.front().time}})) ticks.push_back(kept_.front());
    }
    return ticks;
  }

 private:
  static constexpr std::uint64_t any_work = 0xffff;
  static constexpr std::uint64_t after_drops = 1'000'000'000;  // for which the pipeline allows for them

  std::optional<core::Record> last_;  // what follows it decides
  std::deque<core::Record> kept_;
  std::uint64_t dropped_ = 0;
  std::uint64_t keep_until_ = 0;
  bool is_wanted_ = false;
};

class LineExport {
 public:
  LineExport(recording::StoredRun run, const ReadOptions& filter, const LineReceiver& receiver)
      : filter_{filter},
        receiver_{receiver},
        sieves_(run.streams.size()),
        is_introduced_(run.streams.size()),
        streams_{std::move(run),
                 [this](std::size_t process, const core::Record& tick) { sieves_[process].add_tick(tick); }} {
    for (std::size_t process = 0; const MergedStreams::Cursor& cursor : streams_.cursors()) {
      const auto started = config::number_of(cursor.process.properties, config::key::started);
      if (cursor.rest().empty()) idle_.emplace(started.value_or(0), process);
      ++process;
    }
  }

  std::vector<std::string> run() && {
    while (const std::optional<std::size_t> process = streams_.next_process()) {
      if (!give_idle_until(streams_.cursors()[*process].rest().front().time) || !give(*process)) return {};
    }
    give_idle_until(config::number_limit);
    return std::move(streams_.notes);
  }

 private:
  bool give(std::size_t process) {
    MergedStreams::Cursor& cursor = streams_.cursors()[process];
    sieves_[process].add_event(cursor.rest().front(), streams_.event_of(process).schema());
    if (!passes(streams_.event_of(process), filter_)) return true;
    config::LineContext context;
    if (!is_finding(cursor.rest().front())) {
      if (!is_introduced_[process]) context.order = process;
      is_introduced_[process] = true;
      context.ticks = sieves_[process].take(filter_);
      if (is_at_last_event(cursor)) context.end = end_of(cursor, sieves_[process]);
    }
    return receiver_(streams_.event_of(process), context);
  }

  bool give_idle_until(std::uint64_t time) {
    for (; !idle_.empty() && idle_.begin()->first <= time; idle_.erase(idle_.begin())) {
      const auto [started, process] = *idle_.begin();
      MergedStreams::Cursor& cursor = streams_.cursors()[process];
      core::Catalogue& catalogue = streams_.catalogue();
      auto line =
          core::EncodedEvent::of(catalogue.add_event(detail::EventType<IdleProcess>::schema), IdleProcess{});
      line.front().time = started;
      const Event event = core::EventAccess::view(line.front(), catalogue, &cursor.process);
      if (passes(event, filter_) && !receiver_(event, {process, {}, end_of(cursor, {})})) return false;
    }
    return true;
  }

  static bool is_at_last_event(MergedStreams::Cursor& cursor) {
    for (std::size_t at = 0;;) {
      at += cursor.rest()[at].continuations + std::size_t{1};
      if (at > most_records_ahead) return false;
      if (at == cursor.rest().size() && !cursor.read_ahead()) return true;
      if (cursor.rest()[at].event != detail::tick_event && !is_finding(cursor.rest()[at])) return false;
    }
  }

  config::LineContext::End end_of(const MergedStreams::Cursor& cursor, TickSieve sieve) const {
    core::for_each_event(cursor.rest(), [&](const core::Record& record) {
      if (record.event == detail::tick_event) sieve.add_tick(record);
    });
    sieve.keep_last();
    const recording::StreamAccount& account = cursor.account();
    return {recording::ending_names[static_cast<std::size_t>(account.ending)], account.notes,
            sieve.take(filter_)};
  }

  const ReadOptions& filter_;
  const LineReceiver& receiver_;
  std::vector<TickSieve> sieves_;
  std::vector<bool> is_introduced_;
  MergedStreams streams_;
  std::multimap<std::uint64_t, std::size_t> idle_;  // by their starts
};

}  // namespace

std::vector<std::string> export_lines(recording::StoredRun run, const ReadOptions& filter,
                                      const LineReceiver& receiver) {
  return LineExport{std::move(run), filter, receiver}.run();
}

}  // namespace ringtap::job
