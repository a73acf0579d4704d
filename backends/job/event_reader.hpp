// What ringtap::read() is made of: sources of events, and the filter on them.
#pragma once

#include <ringtap/reader.hpp>

#include "recording/run_directory.hpp"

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

// Each number of a user's file, as a `user.value`.
std::unique_ptr<EventSource> table_events(const std::filesystem::path& path,
                                          std::optional<char> decimal_mark);

// With `last` turned into a `since`, which takes a pass over the recording.
ReadOptions anchored(ReadOptions filter, const std::optional<recording::StoredRun>& run);

bool selects(const ReadOptions& filter, std::string_view name) noexcept;
bool covers(const ReadOptions& filter, Time time) noexcept;

}  // namespace ringtap::job
