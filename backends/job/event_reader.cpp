#include "job/event_reader.hpp"

#include <algorithm>
#include <deque>
#include <queue>

#include "analysis/router.hpp"
#include "consumer/dispatcher.hpp"
#include "job/paths.hpp"
#include "recording/stream_reader.hpp"

namespace ringtap {
namespace job {
namespace {

class MergedStreams final : public EventSource {
 public:
  explicit MergedStreams(recording::StoredRun run) : run_{std::move(run)} {
    for (const recording::StoredStream& stream : run_.streams) {
      cursors_.emplace_back(stream, catalogue_, decoder_).process.properties = stream.properties;
      if (cursors_.back().find_event()) queue_.emplace(cursors_.back().time(), cursors_.size() - 1);
    }
  }

  std::optional<Event> next() override {
    if (current_) advance(*current_);
    if (!current_ && !queue_.empty()) {
      current_ = queue_.top().second;
      queue_.pop();
    }
    if (current_)
      return core::EventAccess::view(cursors_[*current_].rest.front(), catalogue_,
                                     &cursors_[*current_].process);
    notes = notes_on_spools(run_);
    for (const Cursor& cursor : cursors_)
      std::ranges::copy(cursor.reader.account().notes, std::back_inserter(notes));
    return std::nullopt;
  }

 private:
  struct Cursor {
    Cursor(const recording::StoredStream& stream, core::Catalogue& catalogue,
           recording::BlockDecoder& decoder)
        : reader{stream, catalogue, decoder} {}

    detail::StoredProcess process{};
    recording::StreamReader reader;
    std::span<const core::Record> rest{};

    std::uint64_t time() const noexcept { return rest.front().time; }

    // Moves on to an event, unless it is at one. Returns false at the end.
    bool find_event() {
      for (;; rest = rest.subspan(1)) {
        if (rest.empty()) rest = reader.next();
        if (rest.empty() || rest.front().event != detail::tick_event) return !rest.empty();
      }
    }
  };

  using Place = std::pair<std::uint64_t, std::size_t>;  // a cursor's time, and its index

  // It stays the current one for as long as it is the earliest.
  void advance(std::size_t index) {
    Cursor& cursor = cursors_[index];
    cursor.rest = cursor.rest.subspan(cursor.rest.front().continuations + std::size_t{1});
    current_.reset();
    if (!cursor.find_event()) return;
    const Place place{cursor.time(), index};
    if (queue_.empty() || place < queue_.top()) {
      current_ = index;
    } else {
      queue_.push(place);
    }
  }

  const recording::StoredRun run_;
  core::Catalogue catalogue_;
  recording::BlockDecoder decoder_;
  std::deque<Cursor> cursors_;
  std::priority_queue<Place, std::vector<Place>, std::greater<>> queue_;
  std::optional<std::size_t> current_;  // of the event that was given last
};

void report_progress(const ReadOptions& filter, std::uint64_t events) {
  constexpr std::uint64_t interval = 4096;
  if (events % interval == 0 && filter.progress) filter.progress({events, 0, "events"});
}

bool passes(const Event& event, const ReadOptions& filter) {
  if (!covers(filter, event.time())) return false;
  return selects(filter, event.name()) || std::ranges::any_of(event.schema(), [&](const FieldSchema& field) {
           return field.role == FieldRole::measurement &&
                  !std::holds_alternative<std::monostate>(event.field(field.name)) &&
                  selects(filter, analysis::series_name(event, field));
         });
}

}  // namespace

std::unique_ptr<EventSource> merge_streams(recording::StoredRun run) {
  return std::make_unique<MergedStreams>(std::move(run));
}

ReadOptions anchored(ReadOptions filter, const std::optional<recording::StoredRun>& run) {
  if (filter.since && filter.until && filter.until < filter.since)
    throw std::invalid_argument{"ringtap: `until` is before `since`"};
  if (!filter.last) return filter;
  if (!run) throw std::runtime_error{"`last` is for recordings; use `since`"};
  Time end;
  MergedStreams events{*run};
  for (std::uint64_t seen = 0; const std::optional<Event> event = events.next();) {
    report_progress(filter, ++seen);
    if (!recording::is_own(core::EventAccess::records(*event).front())) end = std::max(end, event->time());
  }
  filter.since = std::max(filter.since, std::optional{end - std::max(*filter.last, {})});
  filter.last.reset();
  return filter;
}

bool selects(const ReadOptions& filter, std::string_view name) noexcept {
  return filter.names.empty() || core::any_selects(filter.names, name);
}

bool covers(const ReadOptions& filter, Time time) noexcept {
  return time >= filter.since.value_or(Time::min()) && time < filter.until.value_or(Time::max());
}

}  // namespace job

inline namespace RINGTAP_ABI {

struct EventReader::State {
  std::string path;
  ReadOptions filter;
  std::unique_ptr<job::EventSource> source;
  std::optional<Event> event{};
  std::uint64_t seen = 0;
};

EventReader::EventReader(std::unique_ptr<State> state) noexcept : state_{std::move(state)} {}
EventReader::EventReader(EventReader&& other) noexcept = default;
EventReader& EventReader::operator=(EventReader&& other) noexcept = default;
EventReader::~EventReader() = default;

const Event* EventReader::next() {
  return job::naming(state_->path, [&state = *state_]() -> const Event* {
    while ((state.event = state.source->next())) {
      job::report_progress(state.filter, ++state.seen);
      if (job::passes(*state.event, state.filter)) return &*state.event;
    }
    return nullptr;
  });
}

const std::vector<std::string>& EventReader::notes() const noexcept { return state_->source->notes; }

EventReader read(const std::string& path, const ReadOptions& options) {
  job::check_decimal_mark(options.decimal_mark);
  return job::naming(path, [&] {
    std::optional<recording::StoredRun> run = job::find_recording(path);
    const ReadOptions filter = job::anchored(options, run);
    auto source = run ? job::merge_streams(*std::move(run)) : job::table_events(path, options.decimal_mark);
    return EventReader{
        std::make_unique<EventReader::State>(EventReader::State{path, filter, std::move(source)})};
  });
}

}  // namespace RINGTAP_ABI
}  // namespace ringtap
