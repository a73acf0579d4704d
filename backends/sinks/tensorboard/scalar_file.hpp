// An event file that a program writes to directly, with no Monitor: for a SummaryWriter beside another run.
#pragma once

#include <memory>

#include "sinks/sink_thread.hpp"
#include "sinks/tensorboard/event_file.hpp"

namespace ringtap::sinks {

// From any thread. It has a thread of its own, and writes within a second.
class ScalarFile {
 public:
  ScalarFile(const std::filesystem::path& folder, std::optional<std::int64_t> purge_step);

  // Returns false if so many are waiting that the caller should flush.
  bool add(const Scalar& scalar);

  // Both return whether all was written in time.
  bool flush(Clock::time_point deadline);
  bool close(Clock::time_point deadline);

 private:
  class Writer;

  const std::shared_ptr<Writer> writer_;
  SinkThread thread_;
};

}  // namespace ringtap::sinks
