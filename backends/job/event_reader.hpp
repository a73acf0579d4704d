// What ringtap::read() is made of: sources of events, and the filter on them.
#pragma once

#include <ringtap/reader.hpp>

#include "job/paths.hpp"
#include "job/user_file.hpp"

namespace ringtap::job {

class EventSource {
 public:
  virtual ~EventSource() = default;

  // It lasts until the next call. Nothing at the end, by when `notes` is complete.
  virtual std::optional<Event> next() = 0;

  std::vector<std::string> notes;
};

// The events of all processes, in time order.
std::unique_ptr<EventSource> merge_streams(recording::StoredRun run);

// Each good line of a file that has event lines, in the file's order.
std::unique_ptr<EventSource> line_events(UserFile file);

// Each number of any other file, as a `user.value`.
std::unique_ptr<EventSource> table_events(UserFile file, std::optional<char> decimal_mark);

// With `last` turned into a `since`, which takes a pass over the source.
ReadOptions anchored(ReadOptions filter, const Source& source);

// By a name, by a time, and by both.
bool selects(const ReadOptions& filter, std::string_view name) noexcept;
bool covers(const ReadOptions& filter, Time time) noexcept;
bool passes(const Event& event, const ReadOptions& filter);

}  // namespace ringtap::job
