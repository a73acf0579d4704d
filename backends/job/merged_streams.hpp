// The events of all processes of a recording, in time order.
#pragma once

#include <deque>
#include <functional>
#include <queue>

#include "job/event_reader.hpp"
#include "recording/stream_reader.hpp"

namespace ringtap::job {

class MergedStreams final : public EventSource {
 public:
  // Where the reading of one process stands.
  class Cursor {
   public:
    Cursor(const recording::StoredStream& stream, core::Catalogue& catalogue,
           recording::BlockDecoder& decoder)
        : process{stream.properties, {}}, reader_{stream, catalogue, decoder} {}

    // From the event that it is at. Empty at the end.
    std::span<const core::Record> rest() const noexcept { return rest_; }

    // Adds the next block to rest(), which moves it. Returns false if there is none.
    bool read_ahead();

    // Complete once there is no next block.
    const recording::StreamAccount& account() const noexcept { return reader_.account(); }

    detail::StoredProcess process;

   private:
    friend MergedStreams;

    recording::StreamReader reader_;
    std::span<const core::Record> rest_;
    std::vector<core::Record> joined_;
  };

  // Is shown each tick of a process, after the event before it has been given.
  using TickHandler = std::function<void(std::size_t process, const core::Record& tick)>;

  explicit MergedStreams(recording::StoredRun run, TickHandler on_tick = {});

  std::optional<Event> next() override;

  // The same in two steps: the process whose event is next, and the event that a process is at.
  std::optional<std::size_t> next_process();
  Event event_of(std::size_t process);

  // In the order in which their processes began.
  std::deque<Cursor>& cursors() noexcept { return cursors_; }
  core::Catalogue& catalogue() noexcept { return catalogue_; }

 private:
  using Place = std::pair<std::uint64_t, std::size_t>;  // a cursor's time, and its index

  std::optional<Place> find_event(std::size_t index);
  void advance(std::size_t index);

  const recording::StoredRun run_;
  const TickHandler on_tick_;
  core::Catalogue catalogue_;
  recording::BlockDecoder decoder_;
  std::deque<Cursor> cursors_;
  std::priority_queue<Place, std::vector<Place>, std::greater<>> queue_;
  std::optional<std::size_t> current_;  // of the event that was given last
};

}  // namespace ringtap::job
