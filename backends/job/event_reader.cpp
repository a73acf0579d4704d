#include "job/event_reader.hpp"

#include <algorithm>

#include "analysis/router.hpp"
#include "consumer/dispatcher.hpp"
#include "job/period.hpp"
#include "recording/format.hpp"

namespace ringtap {
namespace job {
namespace {

void report_progress(const ReadOptions& filter, std::uint64_t events) {
  constexpr std::uint64_t interval = 4096;
  if (events % interval == 0 && filter.progress) filter.progress({events, 0, "events"});
}

std::unique_ptr<EventSource> events_of(const Source& source, std::optional<char> decimal_mark) {
  if (source.recording) return merge_streams(*source.recording);
  UserFile file{source.path};
  return file.has_event_lines() ? line_events(std::move(file)) : table_events(std::move(file), decimal_mark);
}

}  // namespace

ReadOptions anchored(ReadOptions filter, const Source& source) {
  if (filter.since && filter.until && filter.until < filter.since)
    throw std::invalid_argument{"ringtap: `until` is before `since`"};
  if (!filter.last) return filter;
  Time end;
  const std::unique_ptr<EventSource> events = events_of(source, filter.decimal_mark);
  for (std::uint64_t seen = 0; const std::optional<Event> event = events->next();) {
    report_progress(filter, ++seen);
    if (!recording::is_own(core::EventAccess::records(*event).front())) end = std::max(end, event->time());
  }
  if (end == Time{} && !source.recording)
    throw std::runtime_error{"it has no times, so no period of it can be chosen"};
  filter.since = std::max(filter.since, std::optional{end - std::max(*filter.last, {})});
  filter.last.reset();
  return filter;
}

bool selects(const ReadOptions& filter, std::string_view name) noexcept {
  return filter.names.empty() || core::any_selects(filter.names, name);
}

bool covers(const ReadOptions& filter, Time time) noexcept {
  return Period{filter.since, filter.until}.covers(time);
}

bool passes(const Event& event, const ReadOptions& filter) {
  if (!covers(filter, event.time())) return false;
  return selects(filter, event.name()) || std::ranges::any_of(event.schema(), [&](const FieldSchema& field) {
           return field.role == FieldRole::measurement &&
                  !std::holds_alternative<std::monostate>(event.field(field.name)) &&
                  selects(filter, analysis::series_name(event, field));
         });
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
    const job::Source source{path, options.last.has_value()};
    const ReadOptions filter = job::anchored(options, source);
    auto events = job::events_of(source, options.decimal_mark);
    return EventReader{
        std::make_unique<EventReader::State>(EventReader::State{path, filter, std::move(events)})};
  });
}

}  // namespace RINGTAP_ABI
}  // namespace ringtap
