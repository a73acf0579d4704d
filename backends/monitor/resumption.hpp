// Gives a live pipeline its earlier attempts, once it turns out to need them. They are read on the
// recording's second thread, so a process that starts afresh reads nothing, and a slow disk holds up no
// event.
#pragma once

#include <future>

#include "pipeline/pipeline.hpp"
#include "recording/recorder.hpp"

namespace ringtap::monitor {

class Resumption {
 public:
  // For the consumer, after each tick. If `must_settle`, as for a flush, it waits for them: a second in all.
  void poll(pipeline::Pipeline& pipeline, recording::Recorder& recorder, bool must_settle);

 private:
  std::future<analysis::EarlierAttempts> attempts_;
  bool has_waited_ = false;
};

}  // namespace ringtap::monitor
