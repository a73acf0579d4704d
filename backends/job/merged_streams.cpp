#include "job/merged_streams.hpp"

#include <algorithm>

#include "job/paths.hpp"

namespace ringtap::job {

bool MergedStreams::Cursor::read_ahead() {
  std::vector<core::Record> joined{rest_.begin(), rest_.end()};
  const std::span<const core::Record> block = reader_.next();
  joined.insert(joined.end(), block.begin(), block.end());
  rest_ = joined_ = std::move(joined);
  return !block.empty();
}

MergedStreams::MergedStreams(recording::StoredRun run, TickHandler on_tick)
    : run_{std::move(run)}, on_tick_{std::move(on_tick)} {
  for (const recording::StoredStream& stream : run_.streams) {
    cursors_.emplace_back(stream, catalogue_, decoder_);
    if (const std::optional<Place> place = find_event(cursors_.size() - 1)) queue_.push(*place);
  }
}

std::optional<Event> MergedStreams::next() {
  const std::optional<std::size_t> process = next_process();
  return process ? std::optional{event_of(*process)} : std::nullopt;
}

std::optional<std::size_t> MergedStreams::next_process() {
  if (current_) advance(*current_);
  if (!current_ && !queue_.empty()) {
    current_ = queue_.top().second;
    queue_.pop();
  }
  if (current_) return current_;
  notes = notes_on_spools(run_);
  for (const Cursor& cursor : cursors_) std::ranges::copy(cursor.account().notes, std::back_inserter(notes));
  return std::nullopt;
}

Event MergedStreams::event_of(std::size_t process) {
  return core::EventAccess::view(cursors_[process].rest_.front(), catalogue_, &cursors_[process].process);
}

// Moves on to an event, unless it is at one. Nothing at the end.
auto MergedStreams::find_event(std::size_t index) -> std::optional<Place> {
  for (Cursor& cursor = cursors_[index];; cursor.rest_ = cursor.rest_.subspan(1)) {
    if (cursor.rest_.empty()) {
      cursor.rest_ = cursor.reader_.next();
      cursor.joined_ = std::vector<core::Record>{};
    }
    if (cursor.rest_.empty()) return std::nullopt;
    if (cursor.rest_.front().event != detail::tick_event) return Place{cursor.rest_.front().time, index};
    if (on_tick_) on_tick_(index, cursor.rest_.front());
  }
}

// It stays the current one for as long as it is the earliest.
void MergedStreams::advance(std::size_t index) {
  std::span<const core::Record>& rest = cursors_[index].rest_;
  rest = rest.subspan(rest.front().continuations + std::size_t{1});
  current_.reset();
  const std::optional<Place> place = find_event(index);
  if (!place) return;
  if (queue_.empty() || *place < queue_.top()) {
    current_ = index;
  } else {
    queue_.push(*place);
  }
}

std::unique_ptr<EventSource> merge_streams(recording::StoredRun run) {
  return std::make_unique<MergedStreams>(std::move(run));
}

}  // namespace ringtap::job
